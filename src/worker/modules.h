// Registers device code with the runtime. A kernel keeps the address of its first stub until it is
// rebuilt, and a device variable lives in the first module that defined it.
#pragma once

#include "worker/loaded.h"
#include "worker/runtime.h"

// Registers the request's module, if it has one, and points all its stubs at their kernels. False
// with the reason in `why`.
bool modules_register(const RunRequest *request, const Loaded *object, Buf *why);
// Where the object's reference to a kernel or a device variable leads, or NULL for other symbols.
void *modules_resolve(const RunRequest *request, const char *name);
// Updates the copies of each __constant__, if the code may have written one through its address.
void modules_before_launch(cudaStream_t stream);
// nvcc gives its code private copies of the device variables: fills them, or saves them.
void modules_exchange_copies(const RunRequest *request, const Loaded *object, bool saves);

// NULL when unknown.
const char *modules_kernel_name(const void *stub);
const char *modules_variable_at(const void *host_address);

// Stand-ins for the runtime's, in cells.
cudaError_t modules_copy_to_symbol(const void *shadow, const void *from, size_t size, size_t offset,
                                   enum cudaMemcpyKind kind);
cudaError_t modules_copy_to_symbol_async(const void *shadow, const void *from, size_t size,
                                         size_t offset, enum cudaMemcpyKind kind,
                                         cudaStream_t stream);
cudaError_t modules_symbol_address(void **address, const void *shadow);
cudaError_t modules_reset_device(void);
