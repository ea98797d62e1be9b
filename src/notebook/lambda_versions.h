// A lambda in a variable is code, so what holds that code goes stale when the lambda is edited.
// Another cell may also use the name for a lambda of its own, as in `auto f = ...;
// all.push_back(f);`. That is no edit, and only the functions that name the variable go over to it.
#pragma once

#include "base/arena.h"

struct Notebook;
struct NotebookVariable;

typedef struct {
    Str name;
    uint64_t hash;   // of the declaration; 0 if the variable is no lambda
    uint64_t editor; // a hash of its cell's id, or 0
    uint64_t generation;
    unsigned run;
    bool is_global; // a function names it
} LambdaVersion;

// Its name is the variable's own.
LambdaVersion lambda_version_of(const struct Notebook *notebook,
                                const struct NotebookVariable *variable);
bool lambda_version_is_stale(const LambdaVersion *version, const struct Notebook *notebook);
// The name of an edited lambda of which the variable holds a copy, or nothing.
Str lambda_versions_find_copy(const struct Notebook *notebook,
                              const struct NotebookVariable *variable);
