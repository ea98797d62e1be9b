// A cell as the notebook keeps it: the text that the user wrote, and its latest expansion.
#pragma once

#include "base/name_filter.h"
#include "emit/form.h"

// The preprocessor runs once for each, as __CUDA_ARCH__ differs.
typedef enum { SIDE_HOST, SIDE_DEVICE, SIDE_COUNT } Side;

// Shared by both sides when they agree.
typedef struct {
    size_t references;
    Preprocessed text;
    Items items;
    bool asked_compilers; // so it holds only for their `flags`
    uint64_t flags;
    bool sides_differ; // some answer of theirs
} Expansion;

typedef enum {
    CELL_CODE,
    CELL_PROGRAM,   // its variables are globals, and it has no statements
    CELL_FORCED,    // from a flag or a sweep: its macros reach every cell
    CELL_ALIAS,     // ours: a constant that passes a new macro's value to older code
    CELL_STATEMENT, // one statement or expression of a job
} CellKind;

typedef struct {
    CellKind kind;
    unsigned age;
    Span span;
    Str id; // the editor's, or empty
    const char *directory;
    Expansion *sides[SIDE_COUNT];
    NameFilter words; // that it has looked up as macros
    bool reads_files;
    Buf flaw;                   // why it no longer expands, or empty
    Vec(const Macro *) shadows; // older macros whose names it declares as something else
    Arena arena;
} Cell;

typedef Vec(Cell *) Cells;
