// The notebook's macros. The latest definition wins, also in cells that came before it.
#pragma once

#include "base/map.h"
#include "notebook/cell.h"

// Empty when zeroed. It points into the cells, and is rebuilt when they change.
typedef struct {
    Map entries;
    Arena arena;
} MacroTable;

// Takes cells oldest first. `first_ages` gives, for each name, the age of the cell that first made
// it a macro.
void macros_add(MacroTable *table, Cell *cell, Side side, const Map *first_ages);
void macros_free(MacroTable *table);
// What `cell` sees from the other cells.
const Macro *macros_find(const MacroTable *table, const Cell *cell, Side side, Str name,
                         MacroUse use);
// What a new cell would see, and the cell that defined it; either may be NULL.
const Macro *macros_latest(const MacroTable *table, Str name, const Cell **owner);
// The age of the cell that last defined, undefined or shadowed the name, or 0.
unsigned macros_changed_at(const MacroTable *table, Str name);
// Marks the cells that a macro's state comes from, now or after an edit.
void macros_mark_needed(const MacroTable *table);
