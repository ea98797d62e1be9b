// From some words of compiled code to all the definitions that it may have been compiled with. A
// class counts only with its data, its virtual functions and the members that the code calls.
#pragma once

#include "notebook/notebook.h"

// How a word was met. Only code can call a function or a constructor.
extern const char as_type, as_code;

typedef struct {
    const Notebook *notebook;
    Map words;   // to &as_type or &as_code
    Map globals; // the variables that its functions name
    Items items;
    bool has_grown, only_read;
} Walk;

// `roots` is like `words`.
Walk code_walk_from(const Notebook *notebook, const Map *roots, bool only_read);
// A hash of the parts that count of one of its items, or 0 if none does.
uint64_t code_walk_take(Walk *walk, const Item *item);
void code_walk_free(Walk *walk);
