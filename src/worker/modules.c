// Each module has its own globals. One that needs an earlier module's __device__ or __managed__
// variable holds a pointer to it. A __constant__ must stay in constant memory to keep its speed, so
// there it holds a copy, which follows every write.
#include "worker/modules.h"

#include "base/alloc.h"
#include "base/map.h"
#include "protocol/abi.h"
#include "worker/measure/managed.h"

#include <dlfcn.h>
#include <sys/mman.h>

typedef struct {
    size_t live_kernels;
} Module;

typedef struct {
    const void *stub;
    Module *module;
    const char *name;
} Kernel;

typedef struct {
    Module *module;
    void *shadow;
    bool pointed; // its pointer has been set
} Mirror;

typedef struct {
    uint64_t id;
    const char *name;
    bool is_constant, is_managed;
    size_t size;
    void *host; // what host code names: a shadow that stands for it, or the managed memory itself
    Vec(Mirror) mirrors;
} Symbol;

// What __cudaRegisterFatBinary expects. It takes a bare cubin as well as a fat binary.
typedef struct {
    int magic, version;
    const void *image, *unused;
} Wrapper;

static struct {
    Map kernels; // by key
    Map symbols; // by id
    bool address_taken;
} registry;

static const void *find_kernel(Str key) {
    const Kernel *kernel = map_get(&registry.kernels, key);
    return kernel ? kernel->stub : NULL;
}

static Str id_key(const uint64_t *id) {
    return (Str){(const char *)id, sizeof *id};
}

static Symbol *find_symbol(uint64_t id) {
    return map_get(&registry.symbols, id_key(&id));
}

// The runtime reads names and images when it first needs them, so it is given copies that last.
static void register_kernel(void **handle, Module *module, const KernelLink *link,
                            const void *stub) {
    Kernel *kernel = map_get(&registry.kernels, link->key);
    if (kernel)
        kernel->module->live_kernels--;
    else
        map_put(&registry.kernels, str_from(str_copy(link->key)),
                kernel = alloc_zeroed(sizeof *kernel));
    *kernel = (Kernel){stub, module, kernel->name ? kernel->name : str_copy(link->name)};
    module->live_kernels++;
    const char *lowered = str_copy(link->lowered);
    runtime.__cudaRegisterFunction(handle, stub, lowered, lowered, -1, NULL, NULL, NULL, NULL,
                                   NULL);
}

static Symbol *register_home(void **handle, const VariableLink *link, bool readable) {
    Symbol *symbol = alloc_zeroed(sizeof *symbol);
    *symbol = (Symbol){.id = link->id,
                       .name = str_copy(link->name),
                       .is_constant = link->space == SPACE_CONSTANT,
                       .is_managed = link->space == SPACE_MANAGED,
                       .size = link->size};
    map_put(&registry.symbols, id_key(&symbol->id), symbol);
    const char *lowered = str_copy(link->lowered);
    if (symbol->is_managed) {
        managed_note_variable();
        runtime.__cudaRegisterManagedVar(handle, &symbol->host, lowered, lowered, 0, symbol->size,
                                         0, 0);
        return symbol;
    }
    // Under nvcc a host read of the variable gives a silent zero. In a notebook it is a fault.
    symbol->host = mmap(NULL, symbol->size, readable ? PROT_READ | PROT_WRITE : PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    runtime.__cudaRegisterVar(handle, symbol->host, lowered, lowered, 0, symbol->size,
                              symbol->is_constant, 0);
    return symbol;
}

static void register_mirror(void **handle, Module *module, const VariableLink *link) {
    Symbol *symbol = find_symbol(link->id);
    if (!symbol) return;
    vec_push(&symbol->mirrors, (Mirror){module, alloc_zeroed(1), false});
    const char *lowered = str_copy(link->lowered);
    runtime.__cudaRegisterVar(handle, vec_last(&symbol->mirrors).shadow, lowered, lowered, 0,
                              link->size, true, 0);
}

static void register_module(const RunRequest *request, const Loaded *object) {
    enum { WRAPPER_MAGIC = 0x466243b1 };
    Wrapper *wrapper = alloc_zeroed(sizeof *wrapper);
    *wrapper = (Wrapper){WRAPPER_MAGIC, 1, str_copy(request->module), NULL};
    void **handle = runtime.__cudaRegisterFatBinary(wrapper);
    Module *module = alloc_zeroed(sizeof *module);
    bool has_managed = false;
    vec_each (link, &request->kernels)
        if (link->lowered.len)
            register_kernel(handle, module, link, (char *)object->map->l_addr + link->address);
    vec_each (link, &request->variables) {
        if (link->is_home)
            has_managed |= register_home(handle, link, request->is_program)->is_managed;
        else
            register_mirror(handle, module, link);
    }
    runtime.__cudaRegisterFatBinaryEnd(handle);
    if (has_managed) runtime.__cudaInitModule(handle);
}

static cudaError_t device_address(const Symbol *symbol, void **address) {
    *address = symbol->host;
    return symbol->is_managed ? cudaSuccess : runtime.cudaGetSymbolAddress(address, symbol->host);
}

// `stream` is NULL to wait for the copies.
static cudaError_t refresh_symbol(Symbol *symbol, const cudaStream_t *stream) {
    cudaError_t error = cudaSuccess;
    size_t kept = 0;
    vec_each (mirror, &symbol->mirrors) {
        if (!mirror->module->live_kernels) continue;
        void *address = NULL;
        if (!error && !mirror->pointed) error = device_address(symbol, &address);
        if (!error && symbol->is_constant)
            error =
                runtime.cudaMemcpyToSymbolAsync(mirror->shadow, address, symbol->size, 0,
                                                cudaMemcpyDeviceToDevice, stream ? *stream : NULL);
        else if (!error && !mirror->pointed)
            error = runtime.cudaMemcpyToSymbol(mirror->shadow, (void *)&address, sizeof address, 0,
                                               cudaMemcpyHostToDevice);
        mirror->pointed = !error && !symbol->is_constant;
        symbol->mirrors.items[kept++] = *mirror;
    }
    symbol->mirrors.len = kept;
    return error;
}

#define each_symbol(symbol)                                                                        \
    for (MapSlot *slot = registry.symbols.slots;                                                   \
         slot && slot < registry.symbols.slots + registry.symbols.cap; slot++)                     \
        for (Symbol *symbol = slot->value; symbol; symbol = NULL)

// Brings each module's view of the others' variables up to date.
static cudaError_t refresh_all(void) {
    cudaError_t error = cudaSuccess;
    bool copied = false;
    each_symbol (symbol) {
        if (!error) error = refresh_symbol(symbol, NULL);
        copied |= symbol->mirrors.len > 0;
    }
    return error || !copied ? error : runtime.cudaDeviceSynchronize();
}

bool modules_register(const RunRequest *request, const Loaded *object, Buf *why) {
    if (request->module.len) register_module(request, object);
    vec_each (link, &request->kernels)
        *(const void **)(object->map->l_addr + link->slot) = find_kernel(link->key);
    cudaError_t error = refresh_all();
    if (error)
        buf_printf(why, "the device code cannot be loaded: %s (%s)",
                   runtime.cudaGetErrorString(error), runtime.cudaGetErrorName(error));
    return !error;
}

void *modules_resolve(const RunRequest *request, const char *name) {
    if (str_starts(str_from(name), ABI_DEVICE_VARIABLE)) {
        const Symbol *variable =
            find_symbol(strtoull(name + strlen(ABI_DEVICE_VARIABLE), NULL, 16));
        return variable ? variable->host : NULL;
    }
    vec_each (link, &request->kernels)
        if (str_is(link->symbol, name)) return (void *)find_kernel(link->key);
    return NULL;
}

void modules_before_launch(cudaStream_t stream) {
    if (!registry.address_taken) return;
    each_symbol (symbol)
        refresh_symbol(symbol, &stream);
}

void modules_exchange_copies(const RunRequest *request, const Loaded *object, bool saves) {
    vec_each (id, &request->copied_variables) {
        char *getter_name = alloc_printf(ABI_COPY_GETTER "%lx", *id);
        void *(*getter)(void) = (void *(*)(void))dlsym(object->handle, getter_name);
        free(getter_name);
        const Symbol *symbol = find_symbol(*id);
        if (!symbol || !getter) continue;
        void *home = NULL, *copy = getter();
        if (!device_address(symbol, &home) &&
            (symbol->is_managed || !runtime.cudaGetSymbolAddress(&copy, copy)))
            runtime.cudaMemcpy(saves ? home : copy, saves ? copy : home, symbol->size,
                               cudaMemcpyDefault);
        runtime.cudaDeviceSynchronize();
    }
}

const char *modules_kernel_name(const void *stub) {
    for (size_t i = 0; i < registry.kernels.cap; i++) {
        const Kernel *kernel = registry.kernels.slots[i].value;
        if (kernel && kernel->stub == stub) return kernel->name;
    }
    return NULL;
}

static Symbol *symbol_at(const void *host_address) {
    each_symbol (symbol)
        if ((uintptr_t)host_address - (uintptr_t)symbol->host < symbol->size) return symbol;
    return NULL;
}

const char *modules_variable_at(const void *host_address) {
    const Symbol *symbol = symbol_at(host_address);
    return symbol ? symbol->name : NULL;
}

cudaError_t modules_copy_to_symbol(const void *shadow, const void *from, size_t size, size_t offset,
                                   enum cudaMemcpyKind kind) {
    cudaError_t error = runtime.cudaMemcpyToSymbol(shadow, from, size, offset, kind);
    const Symbol *symbol = symbol_at(shadow);
    for (size_t i = 0; !error && symbol && symbol->is_constant && i < symbol->mirrors.len; i++)
        error =
            runtime.cudaMemcpyToSymbol(symbol->mirrors.items[i].shadow, from, size, offset, kind);
    return error;
}

cudaError_t modules_copy_to_symbol_async(const void *shadow, const void *from, size_t size,
                                         size_t offset, enum cudaMemcpyKind kind,
                                         cudaStream_t stream) {
    cudaError_t error = runtime.cudaMemcpyToSymbolAsync(shadow, from, size, offset, kind, stream);
    Symbol *symbol = symbol_at(shadow);
    return error || !symbol ? error : refresh_symbol(symbol, &stream);
}

cudaError_t modules_symbol_address(void **address, const void *shadow) {
    const Symbol *symbol = symbol_at(shadow);
    registry.address_taken |= symbol && symbol->is_constant;
    return runtime.cudaGetSymbolAddress(address, shadow);
}

cudaError_t modules_reset_device(void) {
    cudaError_t error = runtime.cudaDeviceReset();
    each_symbol (symbol)
        vec_each (mirror, &symbol->mirrors)
            mirror->pointed = false;
    return error ? error : refresh_all();
}
