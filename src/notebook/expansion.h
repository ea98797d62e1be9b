// Preprocesses and splits one cell in the notebook's surroundings.
#pragma once

#include "notebook/notebook.h"

typedef Vec(Expansion *) Expansions;

// Brings both sides up to date. Expansions that it replaces are added to `replaced`, for the caller
// to release. On failure the cell keeps those it had.
bool cell_expand(Cell *cell, const Notebook *notebook, const CompilerQueries *compilers,
                 bool check_files, Expansions *replaced, Failure *failure);
// Accepts NULL.
void expansion_release(Expansion *expansion);

// What a name is to the cell below its last line, or NULL if it is none of the notebook's macros.
const Macro *cell_macro_at_end(const Cell *cell, const Notebook *notebook, Side side, Str name,
                               MacroUse use);
// Preprocesses a stretch of the cell, or of a header of it, by itself and with those macros.
bool cell_preprocess_part(const Cell *cell, const Notebook *notebook,
                          const CompilerQueries *compilers, Side side, Span part,
                          Preprocessed *result);
