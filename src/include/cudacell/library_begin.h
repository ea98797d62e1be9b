// What the host compiler is shown before a library with device code. It is included once for each.

#include <cudacell/nvcc_version.h>

// A library's kernel would run as a plain function. The tag shows it in the object, which nvcc then
// builds instead (ABI_LIBRARY_KERNEL).
#pragma push_macro("__global__")
#undef __global__
#define __global__ __attribute__((noipa, abi_tag("cudacell_library_kernel")))
