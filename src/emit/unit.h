// What one compiler is to be given, and the source text made from that.
#pragma once

#include "emit/form.h"
#include "emit/text.h"

typedef enum {
    ENTRY_DEFINITION,
    ENTRY_PROTOTYPE, // breaks a cycle among definitions from different cells
    ENTRY_REFERENCE, // a device variable that an earlier module defines
} EntryKind;

typedef struct {
    Item *item;
    EntryKind kind;
} UnitEntry;

// Statements and variables that run in order.
typedef struct {
    Items steps;
    bool keeps_variables, repeats;
} Routine;

// Empty when zeroed. It owns its lists, and borrows what they hold.
typedef struct {
    FormKind form;
    bool is_program;
    const Source *cell;     // the one being run
    Vec(UnitEntry) entries; // each after those that it needs
    Map words;              // every word that the code uses
    Includes includes;
    Strs namespaces; // empty definitions of the user's, for using-directives to name
    Strs overloads;  // functions that join, and do not hide, the system's of their name

    Strs bindings;              // code that brings the notebook's variables into a function
    Map variables_in_functions; // by name, the entries that declare them for definitions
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

// For its `namespaces`.
Str unit_empty_namespace(const Scope *scope, Arena *arena);
// Writes the entries, and the routines as functions for the worker to call.
void unit_write_code(const Unit *unit, Text *text);
