// Lets kernels that each declare `extern __shared__ T name[]`, with different types, be in one
// unit.
#pragma once

#include "emit/unit.h"

// The tokens of an item of the unit, with each such declaration that could clash rewritten.
Tokens shared_memory_untype(const Unit *unit, const Item *item, Tokens code);
