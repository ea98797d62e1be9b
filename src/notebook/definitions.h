// The definitions in force: of each name, what the latest cell said.
#pragma once

#include "base/map.h"
#include "notebook/cell.h"

// Filed under these are the items that code uses without naming them.
#define NAMELESS_ITEMS "operator"
#define DIRECTIVE_ITEMS "using"

// Empty when zeroed. It points into the cells that have definitions in force.
typedef struct {
    Map by_name; // of Items
    Arena arena;
} Definitions;

// Takes cells oldest first. A program's top-level variables are definitions; a notebook's are not.
void definitions_add(Definitions *table, const Cell *cell, Side side);
// Keeps its memory, for the same names to be added again.
void definitions_clear(Definitions *table);
void definitions_free(Definitions *table);
// Oldest first; NULL when there is none.
const Items *definitions_find(const Definitions *table, Str name);
bool definitions_hold(const Definitions *table, const Item *item);
// Sets `alive[age]` for each cell that still has a definition in force.
void definitions_mark_owners(const Definitions *table, bool *alive);
