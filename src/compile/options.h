// nvcc-style flags, sorted by which compiler each is for.
#pragma once

#include "base/arena.h"
#include "base/subprocess.h"
#include "protocol/failure.h"

// Empty when zeroed.
typedef struct {
    Arena arena;
    Argv given; // one word each, with absolute paths: adding these to empty options makes a copy
    Argv host, device, link;
    Argv include_directories;   // ends in NULL, unless empty
    Buf macros;                 // -D and -U as directives
    const char *standard;       // such as "c++20", or NULL for the default
    bool relocatable;           // -rdc, which only nvcc can do
    bool architecture_specific; // an -arch ending in "a"
} Options;

// `flags` ends in NULL. A later flag overrides an earlier one. After a failure the options are
// half changed, so add to a copy.
bool options_add(Options *options, const char *const *flags, Failure *failure);
void options_copy(Options *copy, const Options *original);
void options_free(Options *options);
const char *options_standard(const Options *options);
// Of all that affects compiled code, but for macros.
uint64_t options_hash(const Options *options);
