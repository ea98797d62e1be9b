// A few facts read from the PTX that NVRTC wrote.
#pragma once

#include "base/str.h"

// A kernel, from ".entry" to its closing brace; empty when there is none.
Str ptx_entry(Str ptx, Str symbol);
// The sum of the sizes of its parameters.
size_t ptx_parameter_bytes(Str entry);
// Reads a declaration such as ".global .align 4 .b8 name[40]". 0 if the line has none.
size_t ptx_declared_bytes(Str line, Str *name, size_t *element_bytes);
