// Writes tokens as source, with #line directives that keep each on the line where it was typed.
#pragma once

#include "base/map.h"
#include "compile/input.h"

typedef struct {
    CompilerInput *input;
    uint64_t id; // labels the tokens written next
    const Token *previous;
    const Source *source; // with `label` and `line`, where the compiler believes it is
    uint64_t labelled_id;
    Str label;
    uint32_t line;
    size_t line_start;
    Map undefined; // the headers' macros that are set aside at this point
} Text;

void text_add_tokens(Text *text, Tokens tokens);
// Code of ours, on the current line.
void text_printf(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Around code that stood under these lines of `#pragma GCC`, which may be none.
void text_begin_host_options(Text *text, Str lines);
void text_end_host_options(Text *text, Str lines);
// Sets a header's macro aside, until a token of the user's means the macro.
void text_undefine(Text *text, Str name);
// Brings all of those back.
void text_restore_macros(Text *text);
// Whole lines, such as directives.
void text_add_lines(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
