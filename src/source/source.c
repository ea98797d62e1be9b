#include "source/source.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/utf8.h"

#include <iconv.h>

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

// NULL for 8-bit text. Code begins in ASCII, so a NUL in the first pair tells UTF-16 that has no
// mark.
static const char *utf16_encoding(Str text) {
    if (text.len < 2) return NULL;
    if (str_starts(text, "\xfe\xff") || (!text.data[0] && text.data[1])) return "UTF-16BE";
    if (str_starts(text, "\xff\xfe") || (text.data[0] && !text.data[1])) return "UTF-16LE";
    return NULL;
}

// Half of a surrogate pair becomes U+FFFD. False with errno.
static bool convert_to_utf8(Buf *text, const char *utf16) {
    iconv_t converter = iconv_open("UTF-8", utf16);
    if ((intptr_t)converter == -1) return false;
    size_t left = text->len, room = left * 2;
    char *in = text->data, *converted = alloc_zeroed(room + 1), *out = converted;
    while (iconv(converter, &in, &left, &out, &room) == (size_t)-1 && left >= 2) {
        out = stpcpy(out, "\ufffd");
        room -= strlen("\ufffd");
        in += 2;
        left -= 2;
    }
    iconv_close(converter);
    buf_truncate(text, 0);
    buf_add(text, (Str){converted, (size_t)(out - converted)});
    free(converted);
    return true;
}

Source *source_read(const char *path) {
    Buf text = {0};
    Source *source = NULL;
    bool is_read = file_read(path, SOURCE_LIMIT, &text);
    const char *utf16 = utf16_encoding(buf_str(&text));
    if (is_read && (!utf16 || convert_to_utf8(&text, utf16))) {
        source = source_new(path, buf_str(&text));
        source->is_file = true;
    }
    buf_free(&text);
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

// Tabs are kept, as their width depends on where the line is shown.
static void pad_under(Buf *out, Str text) {
    while (str_contains(text, "\t")) {
        buf_repeat(out, ' ', utf8_width(str_cut(&text, '\t')));
        buf_putc(out, '\t');
    }
    buf_repeat(out, ' ', utf8_width(text));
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
