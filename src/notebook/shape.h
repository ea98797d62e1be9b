// Tells whether the types that an object was declared with still mean what they did.
#pragma once

#include "base/alloc.h"
#include "base/str.h"

struct Notebook;

// Empty when zeroed.
typedef struct {
    Vec(uint64_t) names; // of the definitions that were reached, hashed
    uint64_t hash;       // of their layouts
} Shape;

// `types` is C++ text in which they are named.
Shape shape_take(const struct Notebook *notebook, Str types);
// A definition of another name that has come since cannot have changed them, and does not count.
bool shape_holds(const Shape *shape, const struct Notebook *notebook, Str types);
void shape_free(Shape *shape);
