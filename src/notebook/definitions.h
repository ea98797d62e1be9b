// The definitions in force: of each name, what the latest cell said.
#pragma once

#include "base/map.h"
#include "notebook/cell.h"

// Filed under these are the items that code uses without naming them.
#define NAMELESS_ITEMS "operator"
#define DIRECTIVE_ITEMS "using"

typedef struct {
    const Item *old, *by;
} Replacement;

// Empty when zeroed. It points into the cells that have definitions in force.
typedef struct {
    Map by_name;                   // of Items
    Vec(Replacement) replacements; // oldest first; those that are not yet final
    uint64_t types_hash;           // of the types and aliases in force, in any order
    Arena arena;
} Definitions;

// Takes cells oldest first. A program's top-level variables are definitions; a notebook's are not.
void definitions_add(Definitions *table, const Cell *cell, Side side);
// Keeps its memory, for the same names to be added again.
void definitions_clear(Definitions *table);
void definitions_free(Definitions *table);
// Oldest first; NULL when there is none.
const Items *definitions_find(const Definitions *table, Str name);
// Those that are filed where this item is, or would be.
const Items *definitions_beside(const Definitions *table, const Item *item);
bool definitions_hold(const Definitions *table, const Item *item);
// A function that the edited cell no longer holds with these parameters, and that covers the one of
// another cell. That one should be in force again. NULL if there is none.
const Item *definitions_find_uncovering(const Definitions *table, const Cells *cells,
                                        const Cell *cell, Side side);
// The same for a cell whose new `text` has left no code, as when it is commented out.
const Item *definitions_find_left_out(const Definitions *table, const Cells *cells, Str id,
                                      Str text);

// Makes replacements final unless an edit could undo them. Marks the cells that have a definition
// in force, or one that could come back.
void definitions_settle(Definitions *table, const Cells *cells);
// Lets go of the cells that are not marked as needed.
void definitions_forget_unneeded(Definitions *table, const Cells *cells);
