#include "base/str.h"

#include "base/alloc.h"

#include <ctype.h>
#include <stdio.h>

Str str_slice(Str s, size_t from, size_t to) {
    if (to > s.len) to = s.len;
    if (from > to) from = to;
    return (Str){s.data ? s.data + from : "", to - from};
}

Str str_trim(Str s) {
    size_t from = 0, to = s.len;
    while (from < to && isspace((unsigned char)s.data[from]))
        from++;
    while (to > from && isspace((unsigned char)s.data[to - 1]))
        to--;
    return str_slice(s, from, to);
}

bool str_starts(Str s, const char *prefix) {
    return str_is(str_slice(s, 0, strlen(prefix)), prefix);
}

bool str_ends(Str s, const char *suffix) {
    size_t len = strlen(suffix);
    return s.len >= len && str_is(str_slice(s, s.len - len, s.len), suffix);
}

ptrdiff_t str_find(Str s, const char *needle) {
    const char *match = s.len ? memmem(s.data, s.len, needle, strlen(needle)) : NULL;
    return match ? match - s.data : -1;
}

bool str_contains(Str s, const char *needle) {
    return str_find(s, needle) >= 0;
}

bool str_contains_any(Str s, const char *parts) {
    for (Str rest = str_from(parts); s.len && rest.len;) {
        Str part = str_cut(&rest, ' ');
        if (memmem(s.data, s.len, part.data, part.len)) return true;
    }
    return false;
}

bool str_among(Str word, const char *words) {
    if (word.len == 0 || word.data[0] == '\0') return false;
    for (const char *at = words; (at = strchr(at, word.data[0])); at++) {
        if (at != words && at[-1] != ' ') continue;
        size_t len = (size_t)(strchrnul(at, ' ') - at);
        if (str_equal(word, (Str){at, len})) return true;
    }
    return false;
}

Str str_cut(Str *rest, char separator) {
    const char *match = rest->len ? memchr(rest->data, separator, rest->len) : NULL;
    Str head = str_slice(*rest, 0, match ? (size_t)(match - rest->data) : rest->len);
    *rest = str_slice(*rest, head.len + 1, rest->len);
    return head;
}

char *str_copy(Str s) {
    char *copy = alloc_zeroed(s.len + 1);
    if (s.len) memcpy(copy, s.data, s.len);
    return copy;
}

uint64_t str_hash(Str s, uint64_t seed) {
    // FNV-1a, with a last fold so that the low bits depend on every byte.
    uint64_t hash = (seed ^ 0xcbf29ce484222325u) * 0x9e3779b97f4a7c15u + s.len;
    for (size_t i = 0; i < s.len; i++)
        hash = (hash ^ (unsigned char)s.data[i]) * 0x100000001b3u;
    return hash ^ (hash >> 32);
}

// Lengthens the buffer by `count` bytes and returns the first of them.
static char *extend(Buf *buf, size_t count) {
    if (!buf->data || buf->len + count >= buf->cap) {
        buf->cap = (buf->len + count) * 2 + 32;
        buf->data = alloc_resize(buf->data, buf->cap);
    }
    buf->len += count;
    buf->data[buf->len] = '\0';
    return buf->data + buf->len - count;
}

void buf_add(Buf *buf, Str bytes) {
    char *to = extend(buf, bytes.len);
    if (bytes.len) memcpy(to, bytes.data, bytes.len);
}

void buf_puts(Buf *buf, const char *text) {
    buf_add(buf, str_from(text));
}

void buf_putc(Buf *buf, char byte) {
    *extend(buf, 1) = byte;
}

void buf_repeat(Buf *buf, char byte, size_t count) {
    memset(extend(buf, count), byte, count);
}

void buf_printf(Buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_vprintf(Buf *buf, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (len >= 0) vsnprintf(extend(buf, (size_t)len), (size_t)len + 1, format, args);
}

void buf_truncate(Buf *buf, size_t len) {
    if (len >= buf->len) return;
    buf->len = len;
    buf->data[len] = '\0';
}

void buf_drop_front(Buf *buf, size_t count) {
    if (count > buf->len) count = buf->len;
    if (count == 0) return;
    memmove(buf->data, buf->data + count, buf->len - count);
    buf_truncate(buf, buf->len - count);
}

void buf_remove_all(Buf *buf, const char *part) {
    Buf kept = {0};
    Str rest = buf_str(buf);
    for (ptrdiff_t at; (at = str_find(rest, part)) >= 0;) {
        buf_add(&kept, str_slice(rest, 0, (size_t)at));
        rest = str_slice(rest, (size_t)at + strlen(part), rest.len);
    }
    buf_add(&kept, rest);
    buf_free(buf);
    *buf = kept;
}

Str buf_str(const Buf *buf) {
    return (Str){buf_text(buf), buf->len};
}

const char *buf_text(const Buf *buf) {
    return buf->data ? buf->data : "";
}

char *buf_take(Buf *buf) {
    char *text = buf->data ? buf->data : alloc_string("");
    *buf = (Buf){0};
    return text;
}

void buf_free(Buf *buf) {
    free(buf->data);
    *buf = (Buf){0};
}
