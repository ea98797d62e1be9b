// What one compiler is to be given, and the source text made from that.
#pragma once

#include "emit/form.h"
#include "emit/text.h"

typedef enum {
    ENTRY_DEFINITION,
    ENTRY_PROTOTYPE, // breaks a cycle among definitions from different cells
    ENTRY_REFERENCE, // a device variable that an earlier module defines
    ENTRY_RIVAL,     // a host function that competes with a device function (emit/rivals.h)
} EntryKind;

typedef struct {
    Item *item;
    EntryKind kind;
} UnitEntry;

// A notebook variable, as code that did not declare it sees it.
typedef struct VariableView {
    Str name;
    Str home;           // the namespace that it is declared in
    Str symbol;         // that the worker points at its value
    Str type;           // empty if it must be taken from the declaration
    uint64_t size;      // that the type must still have; 0 if that is not known
    uint64_t alignment; // that its declaration asked for, or 0
    Item *declaration;  // may be NULL if the type is given
    List(const struct VariableView *) inputs; // the variables that the declaration uses
    const Map *globals;                       // those of them that its `[=]` does not copy
    unsigned run_time_bounds;                 // of an array
    // nvcc gives an extended lambda a type that only its own function can have. Each function then
    // runs the declaration again, and copies the value over the result.
    bool is_made_anew;
    bool is_of_library; // a library's header declares it extern
} VariableView;

typedef Vec(const VariableView *) VariableViews;

// A variable that a step declares, and that other code of the unit knows by a symbol.
typedef struct {
    const Item *step;
    const VariableView *view;
} SharedStep;

// Statements and variables that run in order.
typedef struct {
    Items steps;
    bool keeps_variables, repeats;
    Map releasing; // by name, the steps before which the older variable is destroyed
    Map flushing;  // the same for an older file stream that lives on, and is only flushed
    Map globals;   // the variables that `[=]` does not copy, in any part of the job
    Vec(SharedStep) shared;
} Routine;

typedef enum {
    OWN_NONE,
    OWN_DATA, // a variable that cannot be called
    OWN_OTHER,
} OwnName;

// Empty when zeroed. It owns its lists, and borrows what they hold.
typedef struct {
    FormKind form;
    bool is_program;
    bool keeps_names;      // as in Options
    bool has_nvcc_headers; // the host's form, after the headers as nvcc reads them
    // Whether code sees the overloads that later cells added, and whether it is kept from one.
    bool shows_later_overloads, hides_an_overload;
    const Source *cell;     // the one being run
    unsigned age;           // of that cell
    Arena *arena;           // for generated tokens; it must outlast the compiler's input
    Vec(UnitEntry) entries; // each after those that it needs
    Map words;              // every word that the code uses
    Includes includes;
    Strs namespaces; // empty definitions of the user's, for using-directives to name
    Strs undefined;  // its words that were a system header's macros until an #undef
    Map folded;      // by a constant's key, a literal for its value (engine/folding.h)
    Map own_names;   // of OwnName: those that hide a header's (emit/own_names.h)
    const Map *named_by_libraries; // may be NULL

    VariableViews variables;      // that the routines use
    VariableViews made_anew;      // each after those that it needs
    Map variables_in_definitions; // by name, the entries that declare them at global scope
    Map parts;                    // the names that variable_names_parts holds for
    Routine run, setup;
    Tokens check;
    Vec(Tokens) values;
} Unit;

void unit_free(Unit *unit);
static inline bool unit_uses(const Unit *unit, const char *word) {
    return map_get(&unit->words, str_from(word)) != NULL;
}
// Whether any word that it uses contains one of the space-separated `parts`.
bool unit_mentions(const Unit *unit, const char *parts);
// Whether it is the cell's `const float b = 2 * a`, where `a` is an earlier cell's `const float`.
// The unit's older constants are then written as constexpr too.
bool unit_needs_older_constexpr(const Unit *unit, const Item *constant);

// Whether it is a constant such as `__constant__ const int k = 5`, which the unit's host code may
// pass to cudaMemcpyFromSymbol or the like. The object then exports it (engine/device_constants.h).
bool unit_exports_constant(const Unit *unit, const Item *item);

// For its `namespaces`.
Str unit_empty_namespace(const Scope *scope, Arena *arena);
// Writes the entries, and the routines as functions for the worker to call.
void unit_write_code(const Unit *unit, Text *text);
