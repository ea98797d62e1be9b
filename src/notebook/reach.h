// Finds the definitions that some code needs, by following names, and orders them.
#pragma once

#include "emit/unit.h"
#include "notebook/notebook.h"

// What range-based for, structured bindings and the library call by argument type.
#define REACH_HOOKS "begin end get swap make_error_code make_error_condition"

typedef struct Reach Reach;
struct Reach {
    const Notebook *notebook;
    Side side;
    FormKind form;
    const Map *hidden; // names that the running cell is about to declare as variables; may be NULL
    // Gives the item that declares a notebook variable for functions to use, or NULL. May be NULL.
    Item *(*variable_item)(Reach *reach, Str name);
    // Whether a definition counts. May be NULL, for all.
    bool (*admits)(const void *context, const Item *item);
    void *context;
    bool skips_unnamed;    // operators and the like
    bool serves_libraries; // it takes the host definitions that a library declares

    Items items;
    size_t followed; // of `items`
    Map seen, words;
    Map hooks; // the names of the functions that may be called without being named
    Arena arena;
};

void reach_add_item(Reach *reach, Item *item);
// Passes over notebook variables.
void reach_add_definitions(Reach *reach, Str name);
// With `is_hidden`, a variable has the name, and only those in namespaces can be meant.
void reach_add_definitions_beside(Reach *reach, Str name, bool is_hidden);
// Adds what each word of C++ text names.
void reach_add_text(Reach *reach, Str text);
// Follows all that was added.
void reach_close(Reach *reach);
// Closes it, and hashes the text reached.
uint64_t reach_hash(Reach *reach);
void reach_free(Reach *reach);

// Fills the unit with the items reached, each after those that it needs.
void reach_order(const Reach *reach, Unit *unit);
