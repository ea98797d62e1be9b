// What the notebook knows: its cells as they were written, and what follows from them. All tables
// are derived by replaying the cells, so taking back a cell that failed is only removing it.
#pragma once

#include "notebook/definitions.h"
#include "notebook/held_code.h"
#include "notebook/macros.h"
#include "notebook/shape.h"

// What follows #define on each side, or nothing.
typedef struct {
    Str sides[SIDE_COUNT];
} SystemMacro;

// What expanding a cell depends on beside the other cells. The engine answers by asking a compiler;
// when that cannot be done, it sets the failure.
typedef struct CompilerQueries CompilerQueries;
struct CompilerQueries {
    uint64_t flags; // a hash of all that can change an answer
    LibrarySearch search;
    LibraryIndex *libraries;
    // A macro that nvcc predefines or, unless `includes` is NULL, that the host compiler or the
    // system headers define. Valid until the next call.
    SystemMacro (*system_macro)(const CompilerQueries *self, Str name, const Includes *includes,
                                Failure *failure);
    // These two are as in Surroundings.
    long (*run_test)(const CompilerQueries *self, Str test, Str argument, Failure *failure);
    bool (*has_header)(const CompilerQueries *self, Str name, bool exactly, Failure *failure);
};

// While this stays the same, so do the answers.
static inline uint64_t compiler_queries_state(const CompilerQueries *queries) {
    return queries->flags + ((uint64_t)queries->libraries->version << 32);
}

typedef enum {
    VARIABLE_LIVE,
    VARIABLE_LOST,     // with the worker
    VARIABLE_DROPPED,  // as its type, or code that it holds, was redefined
    VARIABLE_RELEASED, // for a new declaration of its name, which then failed
} VariableState;

typedef struct NotebookVariable {
    size_t references; // by the notebook, and by the variables that have it as an input
    VariableState state;
    Str name, type, cell_name;
    unsigned age, position; // of its declaration
    uint64_t generation;    // the worker's number for its value
    uint64_t size;          // 0 for a reference
    uint64_t alignment;     // that its declaration asked for, or 0
    unsigned run_time_bounds;
    bool has_destructor;
    bool ends_visibly;  // its destructor does more than free memory
    bool hides_parts;   // its type does not tell all that its destructor runs
    bool has_spelling;  // `type` is C++; if not, the type is taken from the declaration again
    bool is_stateless;  // a lambda that holds nothing
    bool is_copy_noted; // by globals_note_copies
    bool is_made_anew;  // see VariableView
    Vec(struct NotebookVariable *) inputs; // without a spelling, those that its declaration used
    Map globals;                           // the names of the inputs that its `[=]` did not copy
    Shape shape;
    HeldCode held;
    bool is_watched; // by outdated.h, with the next three
    uint64_t text_hash, written_hash;
    HeldCode made_from;
    unsigned edited_at;        // the age of the cell that last changed `text_hash`
    Str stale_code;            // the definition for which it was dropped, if any
    Vec(uint64_t) points_into; // values that must outlive it
    Arena arena;
} NotebookVariable;

// The run of an editor's cell that is under way; see edit.h.
typedef struct {
    unsigned run, first_run,
        place;       // for the cells that it adds; 0 when they are to take their own age
    Str id, text;    // the editor's, borrowed
    bool is_rerun;   // an older cell has its id
    bool is_pending; // it has suspended something
    bool has_lasted; // some of its code has stayed
    bool is_cut;     // something that acts unnamed was lost below its failure
} Edit;

typedef struct {
    Cell *cell;
    uint64_t mark;
} ItemMark;

// The destructor of one value uses another; see destructors.h. Both are generations.
typedef struct {
    uint64_t user, used;
    bool overwrites;
} DestructorUse;

// Empty when zeroed.
typedef struct Notebook {
    const struct Notebook *outer;   // for a program, the notebook that it is a cell of
    const struct Notebook *imports; // `outer`, once the program turns out to need its definitions
    Cells cells;
    size_t settled; // the cells after these are on trial
    unsigned next_age;
    MacroTable macros[SIDE_COUNT];
    Definitions definitions[SIDE_COUNT];
    size_t count_after_forgetting;
    bool has_had_holders;        // variables that can hold code (held_code.h)
    bool has_had_hidden_parts;   // variables with `hides_parts`
    bool types_may_have_changed; // since the variables were last checked
    // Those that each job must look at: they include or read headers, open namespaces, or have
    // flaws.
    Cells watched;
    Map ids;                 // the editor's, of the settled cells
    Cells pragma_cells;      // those with a pragma that acts on later cells
    Vec(ItemMark) set_aside; // for the cells on trial
    Edit edit;
    Map withdrawn;    // by name, what edits have taken away
    Map failed_edits; // by name; see failed_edits.h
    Map first_macro_ages;
    Map first_push_ages;       // by name, of the first cell that left a push_macro open
    NameFilter changed_macros; // since the cells were last brought up to date
    uint64_t flags;            // that they were expanded for
    Includes includes;
    Numbering numbering;
    Map variables;
    Vec(uint64_t) retired; // values that are replaced, and not yet destroyed
    Vec(uint64_t) pinned;  // values that a static may point into, which are never destroyed
    Vec(DestructorUse) destructor_uses;
    Buf late_notes; // on destructors, not yet shown
    Map own_names;  // those that a header has too (emit/own_names.h)
    Arena arena;
} Notebook;

void notebook_free(Notebook *notebook);

// Adds a cell on trial. NULL when it cannot be preprocessed.
Cell *notebook_add(Notebook *notebook, const CompilerQueries *compilers, CellKind kind, Span span,
                   Str id, Failure *failure);
// The same for text of ours, which goes by `name` in messages.
Cell *notebook_add_text(Notebook *notebook, const CompilerQueries *compilers, CellKind kind,
                        const char *name, Str text, Failure *failure);
// Takes an older definition out of force. It comes back unless a cell on trial stays.
void notebook_set_aside(Notebook *notebook, const Item *item);
// Ends the trial: the first `kept` of those cells stay. Forgets cells that nothing is left of.
void notebook_settle(Notebook *notebook, const CompilerQueries *compilers, size_t kept);
// Only the forgetting; no cell may be on trial.
void notebook_forget_unneeded(Notebook *notebook, const CompilerQueries *compilers);
// Keeps the system headers included, with these macros, when their cell is gone.
void notebook_remember_includes(Notebook *notebook, const Includes *includes);
// Expands again the cells whose macros, headers or device have changed.
void notebook_refresh(Notebook *notebook, const CompilerQueries *compilers);
// An item on trial turns out to be a variable, or an array with that many bounds known only at run
// time.
void notebook_make_variable(Notebook *notebook, const Cell *cell, unsigned position,
                            unsigned run_time_bounds);
void notebook_remove_forced_cells(Notebook *notebook, const CompilerQueries *compilers);

// The definitions of a name, oldest first, or NULL. A newer variable hides them.
const Items *notebook_find(const Notebook *notebook, Side side, Str name);
// In any state; NULL when there is none, or a newer definition has its name.
NotebookVariable *notebook_variable(const Notebook *notebook, Str name);
// Whether the name was a variable's, and a newer definition has it.
bool notebook_replaced_variable(const Notebook *notebook, Str name);
const Cell *notebook_cell(const Notebook *notebook, unsigned age);
NameKind notebook_kind_of(void *notebook, Str name);
// The system headers in force, each once.
Includes notebook_includes(const Notebook *notebook, Side side);
