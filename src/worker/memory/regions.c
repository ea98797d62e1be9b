#include "worker/memory/regions.h"

#include "protocol/spelling.h"
#include "worker/runtime.h"
#include "worker/variables.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

// Only the main thread changes the notebook's variables, so only it may look at them.
static bool may_see_variables(void) {
    static _Thread_local pid_t thread, process;
    if (!thread) thread = gettid(), process = getpid();
    return thread == process;
}

// Returns the symbol or the name, or NULL.
static const char *find_variable(const void *address, Block *found) {
    *found = (Block){0};
    const char *name =
        may_see_variables() ? variables_holding(address, &found->base, &found->size) : NULL;
    if (name) return name;
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    if (!dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol) return NULL;
    *found = (Block){.base = info.dli_saddr, .size = symbol->st_size};
    bool is_data = ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
    return is_data && block_holds(*found, address) ? info.dli_sname : NULL;
}

bool region_find(const void *address, Block *found) {
    return blocks_find(address, found) || find_variable(address, found);
}

BlockKind region_ask_kind(const void *address) {
    struct cudaPointerAttributes attributes;
    if (runtime.cudaPointerGetAttributes(&attributes, address) != cudaSuccess) return BLOCK_HOST;
    return attributes.type == cudaMemoryTypeDevice    ? BLOCK_DEVICE
           : attributes.type == cudaMemoryTypeManaged ? BLOCK_MANAGED
           : attributes.type == cudaMemoryTypeHost    ? BLOCK_PINNED
                                                      : BLOCK_HOST;
}

const char *region_kind_name(BlockKind kind) {
    static const char *const names[] = {[BLOCK_HOST] = "host memory",
                                        [BLOCK_PINNED] = "pinned memory",
                                        [BLOCK_MANAGED] = "managed memory",
                                        [BLOCK_DEVICE] = "device memory"};
    return names[kind];
}

bool region_add_name(Buf *out, Block region) {
    Block variable;
    const char *name = find_variable(region.base, &variable), *pointer = region.base;
    if (name && variable.base != region.base) return false;
    if (!name && may_see_variables())
        name = variables_pointing_into(region.base, region.size, &pointer);
    if (!name || pointer != region.base) return false;
    symbol_demangle(out, str_from(name));
    return true;
}

void region_describe(Buf *out, Block region) {
    if (!region_add_name(out, region))
        buf_printf(out, "a buffer in %s", region_kind_name(region.kind));
}

bool region_holds_pointer(Block region) {
    void *target = NULL;
    if (region.kind != BLOCK_HOST || region.size != sizeof target) return false;
    memcpy((void *)&target, region.base, sizeof target);
    return blocks_find(target, &(Block){0});
}
