// The code by which later cells, and functions, reach a notebook variable.
#pragma once

#include "emit/form.h"

// Each of these appends a binding: code that declares the variable's name inside a function.

// With the compiler's own spelling of its type.
void emit_binding_by_type(Buf *out, Str name, Str type, const Item *declaration);
// For a type that has no spelling. `inputs` binds what the declaration uses.
void emit_binding_by_declaration(Buf *out, Str name, Item *declaration, FormKind form, Str inputs);
// Runs the declaration again.
void emit_binding_anew(Buf *out, const Item *declaration);

// Declares the variable outside functions, as a symbol that the worker points at its value.
Str emit_variable_symbol(Arena *arena, Str name, Str binding, bool is_upcoming, bool is_reference);
