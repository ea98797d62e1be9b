// The CUDA runtime in use: NVIDIA's on a GPU, or the CPU executor's.
#pragma once

#include "cpu/hooks.h"
#include "protocol/worker.h"

#include <cuda_runtime_api.h>

#define EXPORTED __attribute__((visibility("default")))

// What nvcc's generated code calls; only its private headers declare these.
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **module);
void __cudaRegisterFunction(void **module, const void *stub, const char *function, const char *name,
                            int thread_limit, void *, void *, void *, void *, void *);
void __cudaRegisterVar(void **module, void *shadow, const char *variable, const char *name,
                       int external, size_t size, int constant, int global);
void __cudaRegisterManagedVar(void **module, void **address, const char *variable, const char *name,
                              int external, size_t size, int constant, int global);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream);
char __cudaInitModule(void **module);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream);

// clang-format off
#define RUNTIME_FUNCTIONS(X) \
    X(__cudaRegisterFatBinary) X(__cudaRegisterFatBinaryEnd) X(__cudaRegisterFunction) \
    X(__cudaRegisterVar) X(__cudaRegisterManagedVar) X(__cudaInitModule) X(__cudaLaunchKernel) \
    X(cudaLaunchKernel) X(cudaDeviceSynchronize) X(cudaDeviceReset) X(cudaSetDevice) \
    X(cudaGetDevice) X(cudaDeviceGetAttribute) X(cudaFuncGetAttributes) X(cudaGetLastError) \
    X(cudaPeekAtLastError) X(cudaGetErrorName) X(cudaGetErrorString) X(cudaMemGetInfo) \
    X(cudaMemcpy) X(cudaMemcpyAsync) X(cudaMemcpyToSymbol) X(cudaMemcpyToSymbolAsync) \
    X(cudaMemcpyFromSymbol) X(cudaMemcpyFromSymbolAsync) X(cudaGetSymbolSize) \
    X(cudaGetSymbolAddress) X(cudaPointerGetAttributes) X(cudaFuncSetAttribute) \
    X(cudaFuncSetCacheConfig) X(cudaLaunchCooperativeKernel) X(cudaLaunchKernelExC) \
    X(cudaGraphLaunch) X(cudaStreamIsCapturing) X(__cudaPopCallConfiguration) \
    X(cudaStreamEndCapture) \
    X(cudaStreamBeginCapture) X(cudaGraphAddKernelNode) X(cudaGraphKernelNodeSetParams) \
    X(cudaGraphExecKernelNodeSetParams)
// clang-format on

// clang-format off
#define EXECUTOR_HOOKS(X) \
    X(cudacell_cpu_take_fault) X(cudacell_cpu_interrupt) X(cudacell_cpu_find_allocation) \
    X(cudacell_cpu_set_checks) X(cudacell_cpu_take_warnings) X(cudacell_cpu_set_note_taker) \
    X(cudacell_cpu_set_pointer_finder) X(cudacell_cpu_stand_in) X(cudacell_cpu_excuse_fault) \
    X(cudacell_cpu_open_to_host) X(cudacell_cpu_stop_watching) X(cudacell_cpu_has_launched) \
    X(cudacell_cpu_end_automatic_checks) X(cudacell_cpu_has_warnings) X(cudacell_cpu_mute_warnings)
// clang-format on

typedef struct {
#define RUNTIME_MEMBER(name) __typeof__(name) *name;
    RUNTIME_FUNCTIONS(RUNTIME_MEMBER)
    EXECUTOR_HOOKS(RUNTIME_MEMBER) // NULL on a GPU
} Runtime;

// Filled once, by runtime_open.
extern Runtime runtime;

typedef struct {
    DeviceMode mode;
    int index;
    const char *cudart, *executor, *cupti; // paths; empty when not found
} RuntimeChoice;

// Reads one from five words, in the order of its members.
bool runtime_choose(const char *const *words, RuntimeChoice *choice);
// The newest major version of CUDA that the driver and the first GPU can run, or 0.
int runtime_newest_cuda(void);
// Returns the greeting for the kernel process, whose texts are in the arena.
Greeting runtime_open(const RuntimeChoice *choice, Arena *arena);
// Returns when `channel` has something to read. The GPU's context is made meanwhile, while the
// first cell is typed or compiled, and given up again if others need the room.
void runtime_await_first_cell(int channel);
// The device allocation that holds `address`.
bool runtime_find_allocation(const void *address, char **base, size_t *size);
