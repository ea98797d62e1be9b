// The notebook's macros. The latest definition wins, also in cells that came before it. One that
// follows an #undef is another macro, as in a program, and leaves the cells above that alone.
#pragma once

#include "base/map.h"
#include "notebook/cell.h"

// Empty when zeroed. It points into the cells, and is rebuilt when they change.
typedef struct {
    Map entries;
    Map once;       // by a header's real path, the Cells that have read its #pragma once
    bool has_ended; // some macro was defined again after an #undef
    Strs undefined; // the system headers' macros that have had an #undef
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
// Also those that give the cells which are marked so far a macro that has since been ended.
void macros_mark_ended(const MacroTable *table, const Cells *cells, Side side);
// Adds a note for each macro that `cell` undefines and changes, and that older definitions keep.
void macros_note_ended(Buf *notes, const MacroTable *table, const Cells *cells, const Cell *cell,
                       Side side);
