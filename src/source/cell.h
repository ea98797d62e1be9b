// A cell's outline before any preprocessing: its magic lines, and the code between them.
#pragma once

#include "source/preprocess.h"

typedef enum {
    PART_END,
    PART_CODE,
    PART_MAGIC,      // a line from its % or !
    PART_CELL_MAGIC, // a line from its %%; the rest of the cell is its body
} PartKind;

typedef struct {
    PartKind kind;
    Span span;
} Part;

// Takes the next part off the front of `rest`. A % or ! begins a magic only at the start of a line,
// where a statement could begin. Blank lines and comments alone make no part.
Part cell_next_part(Span *rest);

// Whether the text appears to define main.
bool cell_defines_main(Span code);
// Appends the words that the text appears to declare at its top level.
void cell_declared_names(Span code, Arena *arena, Strs *names);
// Appends the words that it appears to define as kernels or device functions, at any depth.
void cell_device_function_names(Span code, Arena *arena, Strs *names);
// Where the top-level statement ends whose last token, or last macro, is at `offset`.
size_t cell_statement_end(Span code, size_t offset);

typedef struct {
    size_t open_brackets;
    bool unfinished; // more must follow
    bool invalid;    // nothing that follows can mend it
} CellEnding;

CellEnding cell_ending(Span code);
