#include "worker/loaded.h"

#include "worker/guard.h"

#include <dlfcn.h>

static uintptr_t dynamic_value(const Loaded *object, Elf64_Sxword tag) {
    for (const Elf64_Dyn *entry = object->map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

// The loader relocates some of these entries in place, and not others.
static void *dynamic_address(const Loaded *object, Elf64_Sxword tag) {
    uintptr_t value = dynamic_value(object, tag), base = object->map->l_addr;
    return (void *)(value < base ? value + base : value);
}

// Given no version, the loader takes a function's oldest, where a linker would have chosen its
// newest: pthread_cond_wait and realpath, among others, then behave differently.
static void *newest_version(void *context, const char *symbol, void *own, void **slot) {
    (void)context, (void)slot;
    return own ? NULL : dlsym(RTLD_DEFAULT, symbol);
}

bool loaded_open(Loaded *object, const char *path, bool lazy, Buf *why) {
    object->handle = dlopen(path, lazy ? RTLD_LAZY : RTLD_NOW);
    if (!object->handle || dlinfo(object->handle, RTLD_DI_LINKMAP, (void *)&object->map) != 0) {
        buf_puts(why, dlerror());
        return false;
    }
    if (!dynamic_value(object, DT_VERSYM)) loaded_bind(object, newest_version, NULL);
    uintptr_t base = object->map->l_addr;
    const Elf64_Ehdr *head = (const Elf64_Ehdr *)base;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(base + head->e_phoff);
    for (size_t i = 0; i < head->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
            guard_add_code(base, base + segments[i].p_vaddr, segments[i].p_memsz);
    return true;
}

static void bind_table(const Loaded *object, Elf64_Sxword table, Elf64_Sxword size,
                       Resolver *resolve, void *context) {
    const Elf64_Rela *relocations = dynamic_address(object, table);
    const Elf64_Sym *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    for (size_t i = 0; i < dynamic_value(object, size) / sizeof *relocations; i++) {
        const Elf64_Rela *relocation = &relocations[i];
        uint32_t type = ELF64_R_TYPE(relocation->r_info);
        if (type != R_X86_64_GLOB_DAT && type != R_X86_64_JUMP_SLOT && type != R_X86_64_64)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        void *own =
            symbol->st_shndx == SHN_UNDEF ? NULL : (void *)(object->map->l_addr + symbol->st_value);
        void **slot = (void **)(object->map->l_addr + relocation->r_offset);
        char *target = resolve(context, names + symbol->st_name, own, slot);
        if (target) *slot = target + relocation->r_addend;
    }
}

void loaded_bind(const Loaded *object, Resolver *resolve, void *context) {
    bind_table(object, DT_RELA, DT_RELASZ, resolve, context);
    bind_table(object, DT_JMPREL, DT_PLTRELSZ, resolve, context);
}

void loaded_bind_data(const Loaded *object, DataResolver *resolve, void *context) {
    const Elf64_Rela *relocations = dynamic_address(object, DT_RELA);
    const Elf64_Sym *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    size_t module = 0;
    dlinfo(object->handle, RTLD_DI_TLS_MODID, &module);
    for (size_t i = 0; i < dynamic_value(object, DT_RELASZ) / sizeof *relocations; i++) {
        const Elf64_Rela *relocation = &relocations[i];
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        if (symbol->st_shndx == SHN_UNDEF) continue;
        DataPlace own = ELF64_ST_TYPE(symbol->st_info) == STT_TLS
                            ? (DataPlace){module, symbol->st_value}
                            : (DataPlace){0, object->map->l_addr + symbol->st_value};
        const DataPlace *place = resolve(context, names + symbol->st_name, own);
        if (place)
            *(uintptr_t *)(object->map->l_addr + relocation->r_offset) =
                ELF64_R_TYPE(relocation->r_info) == R_X86_64_DTPMOD64
                    ? place->module
                    : place->address + relocation->r_addend;
    }
}

typedef void (*Hook)(void);

void loaded_initialize(const Loaded *object, size_t bytes) {
    const Hook *hooks = dynamic_address(object, DT_INIT_ARRAY);
    for (size_t i = 0; i < bytes / sizeof *hooks; i++)
        hooks[i]();
}

void loaded_finalize(const Loaded *object) {
    const Hook *hooks = dynamic_address(object, DT_FINI_ARRAY);
    for (size_t i = dynamic_value(object, DT_FINI_ARRAYSZ) / sizeof *hooks; i > 0; i--)
        hooks[i - 1]();
}

void loaded_drop_finalizers(const Loaded *object) {
    for (Elf64_Dyn *entry = object->map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FINI_ARRAYSZ) entry->d_un.d_val = 0;
}
