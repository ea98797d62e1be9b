// Which system headers each compiler is given. A notebook remembers every #include, but a heavy
// one is read only by the cells whose code needs it.
#pragma once

#include "compile/toolchain.h"
#include "emit/unit.h"

// Those whose headers the host compiler cannot read, or finds empty.
#define DEVICE_NAMESPACES "cub cg cooperative_groups wmma nvcuda"

// Writes the includes for the host compiler or nvcc. Those that change only with the toolchain go
// to the input's header, and the rest to its code.
void headers_write_host(const Unit *unit, const Toolchain *tools, Text *text);
// Writes what stands in for them under NVRTC. The input gets a header only if it needs CUDA's own.
void headers_write_device(const Unit *unit, Text *text);
// Whether it is one of the C or C++ library, or of CUDA, and so changes only with the toolchain.
bool headers_are_stable(const Toolchain *tools, Str name);
// False for those that only nvcc or NVRTC can read.
bool headers_are_for_host(Str name);
// The library in use that only nvcc can compile, such as "Thrust", or NULL.
const char *headers_need_nvcc(const Unit *unit);
// Whether it is a function of the C library that device code has too, such as sqrtf.
bool headers_have_math_function(Str name);
