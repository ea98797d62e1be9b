// Works out which kernels and device variables a job needs that its worker does not have yet, and
// describes the module that brings them.
#pragma once

#include "compile/object.h"
#include "engine/plan.h"

// The version of each kernel and device variable that a worker has. Empty when zeroed.
typedef struct {
    Map versions;
    Arena arena;
} LoadedDeviceCode;

// Adds the names of its device variables to a comma-separated list.
void loaded_device_code_list_variables(const LoadedDeviceCode *loaded, Buf *names);
void loaded_device_code_free(LoadedDeviceCode *loaded);

// One instance of a kernel.
typedef struct {
    Str expression; // names it to NVRTC, and to the worker
    Str name;       // for the user
    uint64_t version;
    bool is_missing;
    const Stub *stub; // NULL until the host code is compiled
} KernelUse;

// Empty when zeroed.
typedef struct {
    const JobCells *job;
    const LoadedDeviceCode *loaded;
    uint64_t options_hash;
    Vec(KernelUse) kernels;
    Plan plan;
    bool is_needed;
    Arena arena;
} DeviceCode;

// Lists the kernels of a host plan. False if a template or an overload among them leaves it to
// the host compiler to tell which instances are used.
bool device_code_guess_kernels(DeviceCode *code, const Plan *host);
// Lists them from the compiled stubs instead.
void device_code_list_kernels(DeviceCode *code, const ObjectFile *object);
// Plans the module. Without `kernels` it has only device variables, for nvcc's code to copy.
void device_code_plan(DeviceCode *code, const Plan *host, bool kernels);
// The name expressions to ask NVRTC for.
StrList device_code_names(DeviceCode *code);
// Adds the module, its kernels and its variables to the worker's request. `module` is NULL when
// none was built.
bool device_code_describe(DeviceCode *code, const Build *module, RunRequest *request,
                          Failure *failure);
// Records that the worker now has the module. Notes each device variable that lost its value.
void device_code_record(const DeviceCode *code, LoadedDeviceCode *loaded, Buf *notes);
void device_code_free(DeviceCode *code);
