// Keeps the notebook's tables and expansions in step with its cells. For the files of notebook/.
#pragma once

#include "notebook/expansion.h"

// For the newest cell.
void tables_add(Notebook *notebook, Cell *cell);
// After cells are removed, and before they are freed.
void tables_drop_watched(Notebook *notebook);
// These replay all cells. The first also lists the cells that leave a `#pragma pack`.
void tables_rebuild_macros(Notebook *notebook);
void tables_rebuild_definitions(Notebook *notebook);
// For a cell that comes, goes or changes its standing. Returns whether that can change how other
// cells read.
bool tables_note_change(Notebook *notebook, const Cell *cell);
// Expands again the cells that the changes noted so far may affect.
void tables_refresh(Notebook *notebook, const CompilerQueries *compilers);
