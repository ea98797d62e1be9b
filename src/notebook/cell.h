// A cell as the notebook keeps it: the text that the user wrote, and its latest expansion.
#pragma once

#include "base/map.h"
#include "base/name_filter.h"
#include "emit/form.h"
#include "notebook/numbering.h"

// The preprocessor runs once for each, as __CUDA_ARCH__ differs.
typedef enum { SIDE_HOST, SIDE_DEVICE, SIDE_COUNT } Side;

// Shared by both sides when they agree.
typedef struct {
    size_t references;
    Preprocessed text;
    Items items;
    bool asked_compilers; // so it holds only for their `flags`
    uint64_t flags;
    bool sides_differ;            // some answer of theirs
    Map macros_left, macros_used; // the names that it leaves defined, and took from other cells
    Strs pragmas;                 // those of its pragmas that act on later cells
    uint64_t pragmas_before;      // a hash of those that acted on it
    uint64_t keyed_for; // the types_hash that its functions' keys were last checked against
} Expansion;

typedef enum {
    CELL_CODE,
    CELL_PROGRAM,   // its variables are globals, and it has no statements
    CELL_FORCED,    // from a flag or a sweep: its macros reach every cell
    CELL_ALIAS,     // ours: a constant that passes a new macro's value to older code
    CELL_STATEMENT, // one statement or expression of a job
} CellKind;

// Of what a cell holds that acts without being named; see edit.h.
typedef enum {
    STANDING_IN_FORCE,
    STANDING_SUSPENDED, // while its edit runs
    STANDING_WITHDRAWN,
} Standing;

// Below a definition that an edit may undo, this many older ones are kept to come back.
enum { MOST_KEPT_BELOW = 16 };

typedef struct {
    CellKind kind;
    unsigned age;
    unsigned run;       // the same for the cells that magic lines divide one run into
    unsigned place;     // the age from which its directives and pragmas act
    unsigned first_run; // that of the first cell with its id, which tells where it stands
    Standing standing;
    Span span;
    Str id; // the editor's, or empty
    const char *directory;
    Numbering *numbering; // its notebook's
    Expansion *sides[SIDE_COUNT];
    NameFilter words; // that it has looked up as macros
    bool reads_files;
    unsigned files_edited_at;   // the notebook's last age when one of them first changed, or 0
    bool is_stale;              // it must be expanded again, whatever its surroundings
    Buf flaw;                   // why it no longer expands, or empty
    Vec(const Macro *) shadows; // older macros whose names it declares as something else
    Strs supplants;             // its macros that reach the cells below, although those ran before
    Map gone;                   // its items that are out of force for good
    bool is_cut;                // it failed, and `span` now ends with the failing statement
    uint64_t failed_item;       // the mark of that statement
    size_t most_definitions;    // that any expansion of it has had, macros included
    unsigned need;              // while settling: 0 if nothing is left of it
    Arena arena;
} Cell;

typedef Vec(Cell *) Cells;

// Takes cells oldest first. NULL when none has that age.
Cell *cells_find(const Cells *cells, unsigned age);
// Raises its `need`. Accepts NULL.
void cell_needed(Cell *cell, unsigned need);
// The items that take effect. The list is borrowed.
Items cell_items(const Cell *cell, Side side);
size_t cell_count_definitions(const Cell *cell);
// Whether an #if may leave out definitions that a macro could bring in.
bool cell_is_partly_off(const Cell *cell);
// Whether an edit of the cell withdraws this item of it.
bool cell_item_acts_unnamed(const Cell *cell, const Item *item);

// Tells an item from the others of its cell, also after the cell is expanded again.
uint64_t cell_item_mark(const Item *item);
// These take effect when the definitions are next rebuilt.
void cell_remove_item(Cell *cell, const Item *item);
void cell_restore_item(Cell *cell, uint64_t mark);
bool cell_item_is_gone(const Cell *cell, const Item *item);
