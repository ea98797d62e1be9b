// Generated source, which remembers where each of its tokens came from.
#pragma once

#include "base/map.h"
#include "source/token.h"

// In generated code a cell is not called In[3] but by a label, In[#...], made from the identity of
// the definition. Running a cell again then gives the same text, which the cache knows. Labels turn
// back into names in all that the user sees. Empty when zeroed.
typedef struct {
    Map sources; // label to Source
    Arena arena;
} Labels;

enum { LABEL_LENGTH = 17 };
#define LABEL_START "In[#"

// The label with this id now stands for `source`. Id 0 is the running cell.
Str labels_assign(Labels *labels, uint64_t id, Source *source);
// The source that a compiler or a debugger calls `name`, or NULL.
Source *labels_find(const Labels *labels, Str name);
// Appends `text` with each label replaced by its name.
void labels_resolve(const Labels *labels, Str text, Buf *out);
// The same, and without the names that only generated code has: a message for the user.
void labels_translate(const Labels *labels, Str text, Buf *out);
void labels_free(Labels *labels);

typedef struct {
    const char *label;
    uint32_t line, column; // in the generated text, as the compilers count
    const Token *token;
} Mark;

// The tokens written must outlive it.
typedef struct {
    Buf code;
    Labels *labels;
    uint64_t id; // labels the tokens written next
    Vec(Mark) marks;
    const Token *previous;
    const Source *source; // with `label` and `line`, where the compiler believes it is
    uint64_t labelled_id;
    Str label;
    uint32_t line;
    size_t line_start;
} Text;

void text_add_tokens(Text *text, Tokens tokens);
// Code of ours, on the current line.
void text_printf(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Whole lines, such as directives.
void text_add_lines(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
// The token at or nearest before a place that a compiler reported, or NULL.
const Token *text_locate(const Text *text, Str label, uint32_t line, uint32_t column);
// The token that is the `index`th, from 0, with this spelling on a line; or NULL.
const Token *text_locate_word(const Text *text, Str label, uint32_t line, Str word, size_t index);
void text_free(Text *text);
