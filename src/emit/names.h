// The expressions by which NVRTC is asked for the symbols of kernels and device variables.
#pragma once

#include "source/item.h"

// A kernel instance, as its stub's symbol spells it.
typedef struct {
    Str name;       // "ns::reduce<256>"
    Str last_word;  // "reduce"
    Str parameters; // "(float*, int)"; empty for a symbol that is not mangled
} KernelSpelling;

KernelSpelling names_read_stub(Arena *arena, Str symbol);
// Picks it from among its overloads.
Str names_overload(Arena *arena, const KernelSpelling *kernel);
Str names_qualified(Arena *arena, const Item *item, bool in_notebook);
Str names_address(Arena *arena, const Item *variable, bool in_notebook);
// NVRTC gives no name for a reference or a managed variable, so these are mangled here.
Str names_variable_symbol(Arena *arena, const Item *variable, bool in_notebook);
