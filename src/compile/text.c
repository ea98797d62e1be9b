#include "compile/text.h"

#include "compile/spelling.h"

#include <stdio.h>

typedef struct {
    Str label;
    Source *source;
} Labelled;

static Str assign(Labels *labels, Str label, Source *source) {
    Labelled *entry = map_get(&labels->sources, label);
    if (!entry) {
        entry = arena_alloc(&labels->arena, sizeof *entry);
        entry->label = arena_str(&labels->arena, label);
        map_put(&labels->sources, entry->label, entry);
    }
    source_retain(source);
    source_release(entry->source);
    entry->source = source;
    return entry->label;
}

Str labels_assign(Labels *labels, uint64_t id, Source *source) {
    char label[LABEL_LENGTH + 1];
    snprintf(label, sizeof label, LABEL_START "%012lx]", id & 0xffffffffffff);
    return assign(labels, str_from(label), source);
}

// A file goes by its path, unless a compiler would garble that.
static Str label_file(Labels *labels, Source *file) {
    for (const char *c = file->name; *c; c++)
        if (*c < ' ' || *c > '~' || strchr("\"\\():", *c))
            return labels_assign(labels, str_hash(str_from(file->name), 0), file);
    return assign(labels, str_from(file->name), file);
}

Source *labels_find(const Labels *labels, Str name) {
    // Debug information puts the compiler's folder in front.
    ptrdiff_t start = str_find(name, LABEL_START);
    const Labelled *entry =
        map_get(&labels->sources, start < 0 ? name : str_slice(name, (size_t)start, name.len));
    return entry ? entry->source : NULL;
}

void labels_resolve(const Labels *labels, Str text, Buf *out) {
    for (ptrdiff_t at; (at = str_find(text, LABEL_START)) >= 0;) {
        const Source *source =
            labels_find(labels, str_slice(text, (size_t)at, (size_t)at + LABEL_LENGTH));
        buf_add(out, str_slice(text, 0, (size_t)at));
        buf_puts(out, source ? source->name : LABEL_START);
        text =
            str_slice(text, (size_t)at + (source ? LABEL_LENGTH : strlen(LABEL_START)), text.len);
    }
    buf_add(out, text);
}

void labels_translate(const Labels *labels, Str text, Buf *out) {
    Buf resolved = {0};
    labels_resolve(labels, text, &resolved);
    hide_generated_names(out, buf_str(&resolved));
    buf_free(&resolved);
}

void labels_free(Labels *labels) {
    for (size_t i = 0; i < labels->sources.cap; i++)
        if (labels->sources.slots[i].value)
            source_release(((Labelled *)labels->sources.slots[i].value)->source);
    map_free(&labels->sources);
    arena_free(&labels->arena);
}

static void end_line(Text *text) {
    buf_putc(&text->code, '\n');
    text->line++;
    text->line_start = text->code.len;
    text->previous = NULL;
}

static void move_to(Text *text, const Token *token) {
    enum { LONGEST_GAP = 8 };
    uint32_t line = source_position(token->source, token->offset).line;
    bool same_file = token->source == text->source && text->id == text->labelled_id;
    if (same_file && line >= text->line && line <= text->line + LONGEST_GAP) {
        while (text->line < line)
            end_line(text);
        return;
    }
    if (!same_file)
        text->label = token->source->is_file ? label_file(text->labels, token->source)
                                             : labels_assign(text->labels, text->id, token->source);
    buf_printf(&text->code, "\n#line %u \"%s\"", line, text->label.data);
    end_line(text);
    text->source = token->source;
    text->labelled_id = text->id;
    text->line = line;
}

static void add_token(Text *text, const Token *token) {
    bool is_directive = token->kind == TOKEN_PRAGMA || token->kind == TOKEN_INCLUDE;
    if (is_directive) text->source = NULL; // it needs a line of its own
    if (token->source) move_to(text, token);
    if (text->code.len > text->line_start &&
        (!text->previous || tokens_need_space(text->previous, token)))
        buf_putc(&text->code, ' ');
    if (token->source)
        vec_push(&text->marks, (Mark){text->label.data, text->line,
                                      (uint32_t)(text->code.len - text->line_start) + 1, token});
    buf_puts(&text->code, token->kind == TOKEN_PRAGMA ? "#pragma "
                          : is_directive              ? "#include <"
                                                      : "");
    buf_add(&text->code, token->text);
    if (token->kind == TOKEN_INCLUDE) buf_putc(&text->code, '>');
    if (is_directive)
        end_line(text);
    else
        text->previous = token;
    if (is_directive || (token->kind == TOKEN_LITERAL && str_contains(token->text, "\n")))
        text->source = NULL;
}

void text_add_tokens(Text *text, Tokens tokens) {
    for (const Token *token = tokens.begin; token < tokens.end; token++)
        add_token(text, token);
}

void text_printf(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_putc(&text->code, ' ');
    buf_vprintf(&text->code, format, args);
    va_end(args);
    text->previous = NULL;
}

void text_add_lines(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    end_line(text);
    buf_vprintf(&text->code, format, args);
    va_end(args);
    end_line(text);
    text->source = NULL;
}

const Token *text_locate(const Text *text, Str label, uint32_t line, uint32_t column) {
    const Mark *best = NULL;
    vec_each (mark, &text->marks) {
        if (mark->line != line || !str_is(label, mark->label)) continue;
        if (!best ||
            (mark->column <= column && (mark->column > best->column || best->column > column)))
            best = mark;
    }
    return best ? best->token : NULL;
}

const Token *text_locate_word(const Text *text, Str label, uint32_t line, Str word, size_t index) {
    vec_each (mark, &text->marks) {
        if (mark->line == line && str_equal(mark->token->text, word) &&
            str_is(label, mark->label) && !index--)
            return mark->token;
    }
    return NULL;
}

void text_free(Text *text) {
    buf_free(&text->code);
    vec_free(&text->marks);
}
