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
