// A function may declare a notebook variable as extern, which would clash with how it is emitted.
#pragma once

#include "emit/unit.h"

// The item's `tokens`, with using-declarations in place of those.
Tokens externs_adapt(const Unit *unit, const Item *item, Tokens tokens);
