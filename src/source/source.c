#include "source/source.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/utf8.h"

Source *source_new(const char *name, Str text) {
    Vec(uint32_t) starts = {0};
    vec_push(&starts, 0);
    for (size_t at = 0; at < text.len; at++)
        if (source_ends_line(text, at)) vec_push(&starts, (uint32_t)at + 1);
    Source *source = alloc_zeroed(sizeof *source);
    *source = (Source){.name = alloc_string(name),
                       .text = {str_copy(text), text.len},
                       .line_starts = starts.items,
                       .line_count = starts.len,
                       .references = 1};
    return source;
}

static uint32_t utf16_unit(Str bytes, size_t at, bool big_endian) {
    const unsigned char *pair = (const unsigned char *)bytes.data + at;
    return big_endian ? (uint32_t)pair[0] << 8 | pair[1] : (uint32_t)pair[1] << 8 | pair[0];
}

static void decode_utf16(Buf *out, Str bytes, bool big_endian) {
    for (size_t at = 0; at + 1 < bytes.len; at += 2) {
        uint32_t unit = utf16_unit(bytes, at, big_endian);
        uint32_t low = at + 3 < bytes.len ? utf16_unit(bytes, at + 2, big_endian) : 0;
        if (unit >= 0xd800 && unit <= 0xdbff && low >= 0xdc00 && low <= 0xdfff) {
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
            at += 2;
        } else if (unit >= 0xd800 && unit <= 0xdfff) {
            unit = 0xfffd; // half of a surrogate pair
        }
        utf8_encode(out, unit);
    }
}

Source *source_read(const char *path) {
    Buf bytes = {0}, decoded = {0};
    Source *source = NULL;
    if (file_read(path, SOURCE_LIMIT, &bytes)) {
        // Code begins in ASCII, so a NUL in the first pair tells UTF-16 that has no mark.
        Str text = buf_str(&bytes);
        bool pair = text.len >= 2;
        bool big = str_starts(text, "\xfe\xff") || (pair && !text.data[0] && text.data[1]);
        bool little = str_starts(text, "\xff\xfe") || (pair && text.data[0] && !text.data[1]);
        if (big || little) decode_utf16(&decoded, text, big);
        source = source_new(path, big || little ? buf_str(&decoded) : text);
        source->is_file = true;
    }
    buf_free(&bytes);
    buf_free(&decoded);
    return source;
}

Source *source_retain(Source *source) {
    source->references++;
    return source;
}

void source_release(Source *source) {
    if (!source || --source->references) return;
    free(source->name);
    free((void *)source->text.data);
    free(source->line_starts);
    free(source);
}

Position source_position(const Source *source, size_t offset) {
    size_t low = 0, high = source->line_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(source->line_starts[middle] <= offset ? &low : &high) = middle;
    }
    return (Position){(uint32_t)low + 1, (uint32_t)(offset - source->line_starts[low]) + 1};
}

Str source_line(const Source *source, size_t line) {
    if (line == 0 || line > source->line_count) return str_from("");
    size_t end = line < source->line_count ? source->line_starts[line] : source->text.len;
    Str text = str_slice(source->text, source->line_starts[line - 1], end);
    while (str_ends(text, "\n") || str_ends(text, "\r"))
        text.len--;
    return text;
}

void source_describe(Buf *out, const Source *source, size_t offset) {
    Position position = source_position(source, offset);
    Str before = str_slice(source_line(source, position.line), 0, position.column - 1);
    if (str_starts(before, BYTE_ORDER_MARK))
        before = str_slice(before, strlen(BYTE_ORDER_MARK), before.len);
    buf_printf(out, "%s:%u:%zu", source->name, position.line, utf8_count(before) + 1);
}

static size_t display_width(uint32_t c) {
    if ((c >= 0x300 && c <= 0x36f) || (c >= 0x200b && c <= 0x200f) || c == 0xfeff) return 0;
    bool wide = (c >= 0x1100 && c <= 0x115f) || (c >= 0x2e80 && c <= 0xd7a3) ||
                (c >= 0xff01 && c <= 0xff60) || (c >= 0x1f300 && c <= 0x3fffd);
    return wide ? 2 : 1;
}

static void pad_under(Buf *out, Str text) {
    for (size_t at = 0; at < text.len;) {
        uint32_t c = 0;
        size_t len = utf8_decode(str_slice(text, at, text.len), &c);
        buf_repeat(out, c == '\t' ? '\t' : ' ', display_width(c));
        at += len ? len : 1;
    }
}

void source_quote(Buf *out, const Source *source, Position position) {
    enum { CONTEXT = 120 };
    Str line = source_line(source, position.line);
    size_t caret = position.column ? position.column - 1 : 0;
    size_t from = caret > CONTEXT ? caret - CONTEXT : 0, to = caret + CONTEXT;
    buf_printf(out, "%5u | ", position.line);
    utf8_repair(out, str_slice(line, from, to));
    buf_puts(out, to < line.len ? " ...\n" : "\n");
    if (!position.column) return;
    buf_puts(out, "      | ");
    pad_under(out, str_slice(line, from, caret));
    buf_puts(out, "^\n");
}

bool source_fail(Failure *failure, const Source *source, size_t offset, const char *format, ...) {
    failure_set(failure, FAILURE_COMPILE, "%s", "");
    source_describe(&failure->message, source, offset);
    buf_puts(&failure->message, ": error: ");
    va_list args;
    va_start(args, format);
    buf_vprintf(&failure->message, format, args);
    va_end(args);
    buf_putc(&failure->message, '\n');
    source_quote(&failure->message, source, source_position(source, offset));
    return false;
}

Span span_whole(Source *source) {
    return (Span){source, 0, source->text.len};
}

Str span_text(Span span) {
    return span.source ? str_slice(span.source->text, span.start, span.end) : str_from("");
}
