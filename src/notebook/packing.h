// Carries `#pragma pack` from one cell to the next. A state is the list of pragmas that leads to
// it, without those that cancel each other. The caller frees each list, whose texts are borrowed.
#pragma once

#include "notebook/cell.h"

// What a cell's tokens leave behind.
Strs packing_left_by(Tokens tokens);
// What `cell` begins under. `packers` are the cells that leave any, in the order of their places.
Strs packing_before(const Cells *packers, const Cell *cell);
uint64_t packing_hash(const Strs *packing);
