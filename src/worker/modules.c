// An object from nvcc registers its module by calling the runtime. It calls the stand-ins here
// instead, which give the runtime the module as it was joined to the earlier ones.
#include "worker/modules.h"

#include "base/alloc.h"
#include "base/map.h"
#include "protocol/abi.h"
#include "worker/attributes.h"
#include "worker/services.h"
#include "worker/symbols.h"

#include <stdio.h>

#define CANNOT_LOAD "the device code cannot be loaded: %s (%s)"

typedef struct {
    const void *stub;
    Module *module;
    const char *name;
    uint64_t version;
} Kernel;

// A build that a later one has replaced. A stored pointer or object may still launch it.
typedef struct {
    const void *stub;
    uint64_t version;
    const Kernel *latest;
    size_t noted_in; // a job's number
} OlderBuild;

// A kernel of the module being registered.
typedef struct {
    const void *stub, *replaced;
    Str symbol;
} Arrival;

// What __cudaRegisterFatBinary expects. It takes a bare cubin as well as a fat binary.
typedef struct {
    int magic, version;
    const void *image, *unused;
} Wrapper;

static struct {
    Map kernels;               // by key
    Map older_builds;          // by stub
    const RunRequest *request; // the latest
    // Of the module being registered.
    Module *module;
    Vec(Arrival) arrivals;
    Map own_names; // by a variable's symbol, what nvcc's host code knows it by
} registry;

static const void *find_kernel(Str key) {
    const Kernel *kernel = map_get(&registry.kernels, key);
    return kernel ? kernel->stub : NULL;
}

// The runtime reads names and images when it first needs them, so it is given copies that last.
static void **begin_module(void *wrapper) {
    enum { WRAPPER_MAGIC = 0x466243b1 };
    Str image = registry.request->module;
    if (image.len) {
        wrapper = alloc_zeroed(sizeof(Wrapper));
        *(Wrapper *)wrapper = (Wrapper){WRAPPER_MAGIC, 1, str_copy(image), NULL};
    }
    registry.module = alloc_zeroed(sizeof *registry.module);
    return registry.module->handle = runtime.__cudaRegisterFatBinary(wrapper);
}

static void retire(const Kernel *kernel) {
    OlderBuild *older = alloc_zeroed(sizeof *older);
    *older = (OlderBuild){kernel->stub, kernel->version, kernel, 0};
    map_put(&registry.older_builds, (Str){(const char *)&older->stub, sizeof older->stub}, older);
    kernel->module->live_kernels--;
}

const void *modules_build_to_launch(const void *stub) {
    OlderBuild *older = map_get(&registry.older_builds, (Str){(const char *)&stub, sizeof stub});
    if (!older) return stub;
    if (older->version == older->latest->version) return older->latest->stub;
    if (older->noted_in != worker_job_number())
        fprintf(stderr,
                "note: this launches an older build of the kernel '%s', through a pointer or an "
                "object that was made before its edit\n",
                older->latest->name);
    older->noted_in = worker_job_number();
    return stub;
}

static void register_kernel(const KernelLink *link, const void *stub) {
    Kernel *kernel = map_get(&registry.kernels, link->key);
    if (kernel)
        retire(kernel);
    else
        map_put(&registry.kernels, str_from(str_copy(link->key)),
                kernel = alloc_zeroed(sizeof *kernel));
    vec_push(&registry.arrivals, (Arrival){stub, kernel->stub, link->lowered});
    *kernel = (Kernel){stub, registry.module, kernel->name ? kernel->name : str_copy(link->name),
                       link->version};
    registry.module->live_kernels++;
    const char *lowered = str_copy(link->lowered);
    runtime.__cudaRegisterFunction(registry.module->handle, stub, lowered, lowered, -1, NULL, NULL,
                                   NULL, NULL, NULL);
}

static cudaError_t end_module(void) {
    const RunRequest *request = registry.request;
    vec_each (link, &request->variables)
        symbols_register(request, registry.module, link,
                         map_get(&registry.own_names, link->lowered));
    map_free(&registry.own_names);
    runtime.__cudaRegisterFatBinaryEnd(registry.module->handle);
    vec_each (kernel, &registry.arrivals)
        if (!request->is_program) attributes_follow(kernel->stub, kernel->symbol, kernel->replaced);
    registry.arrivals.len = 0;
    return symbols_connect(request, registry.module);
}

bool modules_register(const RunRequest *request, const Loaded *object, Buf *why) {
    registry.request = request;
    cudaError_t error;
    if (request->module.len && !request->is_from_nvcc) {
        begin_module(NULL);
        vec_each (link, &request->kernels)
            if (link->lowered.len)
                register_kernel(link, (char *)object->map->l_addr + link->address);
        error = end_module();
    } else {
        error = symbols_connect(request, NULL);
    }
    vec_each (link, &request->kernels)
        *(const void **)(object->map->l_addr + link->slot) = find_kernel(link->key);
    if (error)
        buf_printf(why, CANNOT_LOAD, runtime.cudaGetErrorString(error),
                   runtime.cudaGetErrorName(error));
    return !error;
}

static void nvcc_register_kernel(void **handle, const void *stub, const char *function,
                                 const char *name, int thread_limit) {
    runtime.__cudaRegisterFunction(handle, stub, function, name, thread_limit, NULL, NULL, NULL,
                                   NULL, NULL);
    vec_push(&registry.arrivals, (Arrival){stub, NULL, str_from(name)});
    registry.module->live_kernels++;
}

// Whether it is one of the notebook's, which are registered when the module ends.
static bool holds_back(const char *name, void *own) {
    vec_each (link, &registry.request->variables) {
        if (!str_is(link->lowered, name)) continue;
        map_put(&registry.own_names, link->lowered, own);
        return true;
    }
    return false;
}

static void nvcc_register_variable(void **handle, void *shadow, const char *variable,
                                   const char *name, int external, size_t size, int constant,
                                   int global) {
    if (!holds_back(name, shadow))
        runtime.__cudaRegisterVar(handle, shadow, variable, name, external, size, constant, global);
}

static void nvcc_register_managed(void **handle, void **address, const char *variable,
                                  const char *name, int external, size_t size, int constant,
                                  int global) {
    if (!holds_back(name, (void *)address))
        runtime.__cudaRegisterManagedVar(handle, address, variable, name, external, size, constant,
                                         global);
}

static void nvcc_end_module(void **handle) {
    (void)handle;
    cudaError_t error = end_module();
    if (error)
        worker_fail(FAILURE_CUDA, CANNOT_LOAD, runtime.cudaGetErrorString(error),
                    runtime.cudaGetErrorName(error));
}

static cudaError_t reset_device(void) {
    cudaError_t error = runtime.cudaDeviceReset();
    attributes_forget();
    return error ? error : symbols_restore();
}

typedef struct {
    const char *name;
    void *function;
} StandIn;

static const StandIn for_registering[] = {
    {"__cudaRegisterFatBinary", (void *)begin_module},
    {"__cudaRegisterFunction", (void *)nvcc_register_kernel},
    {"__cudaRegisterVar", (void *)nvcc_register_variable},
    {"__cudaRegisterManagedVar", (void *)nvcc_register_managed},
    {"__cudaRegisterFatBinaryEnd", (void *)nvcc_end_module},
};

static const StandIn for_running[] = {
    {"cudaMemcpyToSymbol", (void *)symbols_copy_to},
    {"cudaMemcpyToSymbolAsync", (void *)symbols_copy_to_async},
    {"cudaMemcpyFromSymbol", (void *)symbols_copy_from},
    {"cudaMemcpyFromSymbolAsync", (void *)symbols_copy_from_async},
    {"cudaGetSymbolAddress", (void *)symbols_address},
    {"cudaGetSymbolSize", (void *)symbols_size},
    {"cudaFuncSetAttribute", (void *)attributes_set},
    {"cudaFuncSetCacheConfig", (void *)attributes_set_cache},
    {"cudaDeviceReset", (void *)reset_device},
};

static void *find_stand_in(const StandIn *table, size_t count, Str name) {
    for (size_t i = 0; i < count; i++)
        if (str_is(name, table[i].name)) return table[i].function;
    return NULL;
}

void *modules_stand_in(const char *name) {
    const RunRequest *request = registry.request;
    // A program has no other modules to be joined to.
    if (request->is_program) return NULL;
    Str plain = str_from(name);
    // These use each thread's own default stream, with which the legacy one synchronises.
    if (str_ends(plain, "_ptds") || str_ends(plain, "_ptsz")) plain.len -= strlen("_ptds");
    void *function = request->is_from_nvcc
                         ? find_stand_in(for_registering, countof(for_registering), plain)
                         : NULL;
    return function ? function : find_stand_in(for_running, countof(for_running), plain);
}

void *modules_resolve(const RunRequest *request, const char *name) {
    if (str_starts(str_from(name), ABI_DEVICE_VARIABLE))
        return symbols_host_address(strtoull(name + strlen(ABI_DEVICE_VARIABLE), NULL, 16));
    vec_each (link, &request->kernels)
        if (str_is(link->symbol, name)) return (void *)find_kernel(link->key);
    return NULL;
}

const char *modules_kernel_name(const void *stub) {
    for (size_t i = 0; i < registry.kernels.cap; i++) {
        const Kernel *kernel = registry.kernels.slots[i].value;
        if (kernel && kernel->stub == stub) return kernel->name;
    }
    return NULL;
}
