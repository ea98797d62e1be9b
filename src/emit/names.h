// The expressions by which NVRTC is asked for the symbols of kernels and device variables.
#pragma once

#include "emit/unit.h"

// A kernel instance, as its stub's symbol spells it.
typedef struct {
    Str name;       // "ns::reduce<256>"
    Str last_word;  // "reduce"
    Str parameters; // "(float*, int)"; empty for a symbol that is not mangled
} KernelSpelling;

// A word of a symbol, as the user wrote it.
Str names_without_prefix(Str word);
KernelSpelling names_read_stub(Arena *arena, Str symbol);
// Picks it from among its overloads.
Str names_overload(Arena *arena, const KernelSpelling *kernel);
Str names_qualified(Arena *arena, const Item *item, const Unit *unit);
Str names_address(Arena *arena, const Item *variable, const Unit *unit);
// NVRTC gives no name for a reference or a managed variable, so these are mangled here.
Str names_variable_symbol(Arena *arena, const Item *variable, const Unit *unit);
