// Carries `#pragma pack`, and GCC's `target` and `optimize`, from one cell to the next. A state is
// the list of pragmas that leads to it, without those that cancel each other. The caller frees each
// list, whose texts are borrowed.
#pragma once

#include "notebook/cell.h"

// What a cell's tokens leave behind.
Strs pragmas_left_by(Tokens tokens);
// What `cell` begins under. `pragma_cells` are the cells that leave any, in the order of their
// places.
Strs pragmas_before(const Cells *pragma_cells, const Cell *cell);
uint64_t pragmas_hash(const Strs *pragmas);
// What a note calls a list that is not empty.
Str pragmas_name(const Strs *pragmas);
