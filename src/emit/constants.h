// Definitions that the user gave by other means than code: in a sweep, or through a macro.
#pragma once

#include "source/macro.h"

typedef enum { CONSTANT_AS_MACRO, CONSTANT_AS_TYPE, CONSTANT_AS_VALUE } ConstantStyle;

// Appends a line that makes `name` stand for `value`.
void emit_constant(Buf *out, ConstantStyle style, Str name, Str value);
// Appends a constant with the macro's name and value.
void emit_constant_from_macro(Buf *out, const Macro *macro);
