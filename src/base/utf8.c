#include "base/utf8.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

static size_t length_from_lead(unsigned char lead) {
    if (lead < 0x80) return 1;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

static bool continues(char byte) {
    return (byte & 0xc0) == 0x80;
}

size_t utf8_decode(Str text, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t len = text.len ? length_from_lead((unsigned char)text.data[0]) : 0;
    if (len == 0 || len > text.len) return 0;
    uint32_t value = (unsigned char)text.data[0] & (len == 1 ? 0x7fu : 0x7fu >> len);
    for (size_t i = 1; i < len; i++) {
        if (!continues(text.data[i])) return 0;
        value = value << 6 | (text.data[i] & 0x3fu);
    }
    if (value < smallest[len] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return 0;
    *code_point = value;
    return len;
}

void utf8_encode(Buf *out, uint32_t code_point) {
    static const unsigned lead[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buf_putc(out, (char)(lead[tail] | code_point >> 6 * tail));
    while (tail--)
        buf_putc(out, (char)(0x80 | (code_point >> 6 * tail & 0x3f)));
}

static size_t valid_prefix(Str text) {
    size_t at = 0;
    uint32_t ignored;
    while (at < text.len) {
        size_t len =
            text.data[at] & 0x80 ? utf8_decode(str_slice(text, at, text.len), &ignored) : 1;
        if (len == 0) break;
        at += len;
    }
    return at;
}

bool utf8_valid(Str text) {
    return valid_prefix(text) == text.len;
}

void utf8_repair(Buf *out, Str text) {
    while (text.len) {
        size_t good = valid_prefix(text);
        buf_add(out, str_slice(text, 0, good));
        if (good < text.len) utf8_encode(out, 0xfffd);
        text = str_slice(text, good + 1, text.len);
    }
}

size_t utf8_unfinished(Str text) {
    for (size_t count = 1; count <= 3 && count <= text.len; count++) {
        char byte = text.data[text.len - count];
        if (!continues(byte)) return length_from_lead((unsigned char)byte) > count ? count : 0;
    }
    return 0;
}

static size_t next_character(Str text, size_t at) {
    uint32_t ignored;
    size_t len = utf8_decode(str_slice(text, at, text.len), &ignored);
    return at + (len ? len : 1);
}

size_t utf8_count(Str text) {
    size_t count = 0;
    for (size_t at = 0; at < text.len; at = next_character(text, at))
        count++;
    return count;
}

size_t utf8_offset(Str text, size_t code_points) {
    size_t at = 0;
    while (at < text.len && code_points--)
        at = next_character(text, at);
    return at;
}

// wcwidth knows Unicode only in such a locale. The process's own stays "C".
static locale_t unicode_locale;

static void open_unicode_locale(void) {
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static size_t first_width(Str text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t code_point;
    if (utf8_decode(text, &code_point) < 2) return 1;
    pthread_once(&once, open_unicode_locale);
    locale_t usual = uselocale(unicode_locale);
    int width = wcwidth((wchar_t)code_point);
    uselocale(usual);
    return width < 0 ? 1 : (size_t)width;
}

size_t utf8_width(Str text) {
    size_t width = 0;
    for (size_t at = 0; at < text.len; at = next_character(text, at))
        width += first_width(str_slice(text, at, text.len));
    return width;
}

size_t utf8_fit(Str text, size_t columns) {
    size_t at = 0;
    for (size_t used = 0; at < text.len; at = next_character(text, at))
        if ((used += first_width(str_slice(text, at, text.len))) > columns) break;
    return at;
}

void utf8_shorten(Buf *out, Str text, size_t columns) {
    size_t cut = utf8_fit(text, columns);
    buf_printf(out, "%.*s%s", (int)cut, text.data, cut < text.len ? "…" : "");
}
