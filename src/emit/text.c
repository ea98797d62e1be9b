#include "emit/text.h"

static void end_line(Text *text) {
    buf_putc(&text->input->code, '\n');
    text->line++;
    text->line_start = text->input->code.len;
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
        text->label = token->source->is_file
                          ? labels_assign_file(text->input->labels, token->source)
                          : labels_assign(text->input->labels, text->id, token->source);
    buf_printf(&text->input->code, "\n#line %u \"%s\"", line, text->label.data);
    end_line(text);
    text->source = token->source;
    text->labelled_id = text->id;
    text->line = line;
}

void text_undefine(Text *text, Str name) {
    if (map_get(&text->undefined, name)) return;
    text_add_lines(text, "#pragma push_macro(\"%1$.*2$s\")\n#undef %1$.*2$s", name.data,
                   (int)name.len);
    map_put(&text->undefined, name, text);
}

static void restore_macro(Text *text, Str name) {
    if (!map_get(&text->undefined, name)) return;
    text_add_lines(text, "#pragma pop_macro(\"%.*s\")", STR_ARG(name));
    map_put(&text->undefined, name, NULL);
}

void text_restore_macros(Text *text) {
    for (size_t i = 0; i < text->undefined.cap; i++)
        if (text->undefined.slots[i].value) restore_macro(text, text->undefined.slots[i].key);
    map_free(&text->undefined);
}

static void add_token(Text *text, const Token *token) {
    if (token->is_undefined && token->kind == TOKEN_WORD)
        text_undefine(text, token->text);
    else if (text->undefined.used && token->kind == TOKEN_WORD)
        restore_macro(text, token->text);
    bool is_directive = token->kind == TOKEN_PRAGMA || token->kind == TOKEN_INCLUDE;
    if (is_directive) text->source = NULL; // it needs a line of its own
    if (token->source) move_to(text, token);
    if (text->input->code.len > text->line_start &&
        (!text->previous || tokens_need_space(text->previous, token)))
        buf_putc(&text->input->code, ' ');
    if (token->source)
        vec_push(&text->input->marks,
                 (Mark){text->label.data, text->line,
                        (uint32_t)(text->input->code.len - text->line_start) + 1, token});
    buf_puts(&text->input->code, token->kind == TOKEN_PRAGMA ? "#pragma "
                                 : is_directive              ? "#include <"
                                                             : "");
    buf_add(&text->input->code, token->text);
    if (token->kind == TOKEN_INCLUDE) buf_putc(&text->input->code, '>');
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
    buf_putc(&text->input->code, ' ');
    buf_vprintf(&text->input->code, format, args);
    va_end(args);
    text->previous = NULL;
}

void text_add_lines(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    end_line(text);
    buf_vprintf(&text->input->code, format, args);
    va_end(args);
    end_line(text);
    text->source = NULL;
}

void text_begin_host_options(Text *text, Str lines) {
    if (lines.len) text_add_lines(text, "#pragma GCC push_options\n%s", lines.data);
}

void text_end_host_options(Text *text, Str lines) {
    if (lines.len) text_add_lines(text, "#pragma GCC pop_options");
}
