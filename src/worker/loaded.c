// An object takes two or three of the 65,530 mappings that Linux allows a process, and a cell that
// holds a variable or a kernel stays loaded. So once there are many, each new one is packed: moved
// into plain memory with all permissions, which the system joins with its neighbours.
#include "worker/loaded.h"

#include "base/alloc.h"
#include "base/file.h"
#include "worker/guard.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_UNPACKED = 2000 };

static size_t open_count;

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

typedef struct {
    const Elf64_Phdr *items;
    size_t len;
} Segments;

static Segments segments_of(const Loaded *object) {
    const Elf64_Ehdr *head = (const Elf64_Ehdr *)object->map->l_addr;
    return (Segments){(const Elf64_Phdr *)(object->map->l_addr + head->e_phoff), head->e_phnum};
}

// Given no version, the loader takes a function's oldest, where a linker would have chosen its
// newest: pthread_cond_wait and realpath, among others, then behave differently.
static void *newest_version(void *context, const char *symbol, void *own, void **slot) {
    (void)context, (void)slot;
    return own ? NULL : dlsym(RTLD_DEFAULT, symbol);
}

// The loader knows an object by its name and its inode. A packed one no longer holds its file, and
// a disk would give the inode to the next; a file in memory always gets a new one.
static void *open_from_memory(const char *path, int mode, Buf *why) {
    int file = memfd_create("cell", MFD_CLOEXEC);
    char *place = alloc_printf("/proc/self/fd/%d", file), *name = alloc_printf("%s.link", path);
    Buf bytes = {0};
    void *handle = NULL;
    if (file < 0 || !file_read(path, SIZE_MAX, &bytes) ||
        write(file, bytes.data, bytes.len) != (ssize_t)bytes.len || symlink(place, name) != 0)
        buf_printf(why, "cannot copy %s: %s", path, strerror(errno));
    else
        handle = dlopen(name, mode);
    unlink(name);
    if (file >= 0) close(file);
    buf_free(&bytes);
    free(place);
    free(name);
    return handle;
}

// Nothing uses the object yet. False if the system allows no such memory.
static bool pack(const Loaded *object) {
    char *base = (char *)object->map->l_addr;
    Segments segments = segments_of(object);
    Buf saved = {0};
    Vec(Elf64_Phdr) parts = {0};
    vec_each (segment, &segments) {
        if (segment->p_type != PT_LOAD) continue;
        vec_push(&parts, *segment);
        buf_add(&saved, (Str){base + segment->p_vaddr, segment->p_filesz});
    }
    bool is_packed = mmap(base, loaded_size(object), PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    for (size_t i = 0, at = 0; is_packed && i < parts.len; at += parts.items[i++].p_filesz)
        memcpy(base + parts.items[i].p_vaddr, saved.data + at, parts.items[i].p_filesz);
    // What is left in the heap would count as pointers into the object (worker/unload.c).
    if (saved.len) explicit_bzero(saved.data, saved.len);
    buf_free(&saved);
    vec_free(&parts);
    return is_packed;
}

bool loaded_open(Loaded *object, const char *path, bool lazy, Buf *why) {
    bool packs = open_count >= MOST_UNPACKED;
    int mode = lazy ? RTLD_LAZY : RTLD_NOW;
    object->handle = packs ? open_from_memory(path, mode, why) : dlopen(path, mode);
    if (!object->handle || dlinfo(object->handle, RTLD_DI_LINKMAP, (void *)&object->map) != 0) {
        if (!why->len) buf_puts(why, dlerror());
        return false;
    }
    open_count++;
    if (!dynamic_value(object, DT_VERSYM)) loaded_bind(object, newest_version, NULL);
    uintptr_t base = object->map->l_addr;
    object->is_packed = packs && pack(object);
    if (object->is_packed) {
        guard_add_code(base, base, loaded_size(object), true);
        return true;
    }
    Segments segments = segments_of(object);
    vec_each (segment, &segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            guard_add_code(base, base + segment->p_vaddr, segment->p_memsz, false);
    return true;
}

void loaded_close(const Loaded *object) {
    const char *names = dynamic_address(object, DT_STRTAB);
    for (const Elf64_Dyn *entry = object->map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED || entry->d_tag == DT_AUXILIARY)
            dlopen(names + entry->d_un.d_val, RTLD_LAZY | RTLD_NOLOAD);
    dlclose(object->handle);
    open_count--;
}

size_t loaded_size(const Loaded *object) {
    size_t size = 0;
    Segments segments = segments_of(object);
    vec_each (segment, &segments)
        if (segment->p_type == PT_LOAD) size = segment->p_vaddr + segment->p_memsz;
    return size;
}

uintptr_t loaded_data_start(const Loaded *object) {
    Segments segments = segments_of(object);
    vec_each (segment, &segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            return object->map->l_addr + segment->p_vaddr;
    return object->map->l_addr + loaded_size(object);
}

static bool segment_holds(const Elf64_Phdr *segment, uintptr_t offset) {
    return offset - segment->p_vaddr < segment->p_memsz;
}

bool loaded_holds_code_or_data(const Loaded *object, uintptr_t address) {
    // The relocations are the last of the tables that come first.
    if (address < (uintptr_t)dynamic_address(object, DT_RELA) + dynamic_value(object, DT_RELASZ))
        return false;
    uintptr_t offset = address - object->map->l_addr;
    bool is_loaded = false;
    Segments segments = segments_of(object);
    vec_each (segment, &segments) {
        if (!segment_holds(segment, offset)) continue;
        if (segment->p_type == PT_DYNAMIC || segment->p_type == PT_GNU_EH_FRAME) return false;
        is_loaded |= segment->p_type == PT_LOAD;
    }
    return is_loaded;
}

bool loaded_uses_own_thread_storage(const Loaded *object) {
    const Elf64_Rela *relocations = dynamic_address(object, DT_RELA);
    size_t module = 0;
    dlinfo(object->handle, RTLD_DI_TLS_MODID, &module);
    for (size_t i = 0; module && i < dynamic_value(object, DT_RELASZ) / sizeof *relocations; i++)
        if (ELF64_R_TYPE(relocations[i].r_info) == R_X86_64_DTPMOD64 &&
            *(const size_t *)(object->map->l_addr + relocations[i].r_offset) == module)
            return true;
    return false;
}

static bool is_address(uint32_t type) {
    return type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT || type == R_X86_64_64;
}

static void bind_table(const Loaded *object, Elf64_Sxword table, Elf64_Sxword size,
                       Resolver *resolve, void *context) {
    const Elf64_Rela *relocations = dynamic_address(object, table);
    const Elf64_Sym *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    for (size_t i = 0; i < dynamic_value(object, size) / sizeof *relocations; i++) {
        const Elf64_Rela *relocation = &relocations[i];
        if (!is_address(ELF64_R_TYPE(relocation->r_info))) continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        // Its value is a function that chooses among clones, and the loader has called that.
        if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC && symbol->st_shndx != SHN_UNDEF)
            continue;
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

static SymbolUse read_use(const Loaded *library, const Elf64_Rela *relocation) {
    const Elf64_Sym *symbol =
        (const Elf64_Sym *)dynamic_address(library, DT_SYMTAB) + ELF64_R_SYM(relocation->r_info);
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    uintptr_t base = library->map->l_addr;
    return (SymbolUse){
        .library = library,
        .symbol = (const char *)dynamic_address(library, DT_STRTAB) + symbol->st_name,
        .kind = type == R_X86_64_64 ? USE_STORED
                : is_address(type)  ? USE_ADDRESS
                                    : USE_THREAD_LOCAL,
        .slot = (uintptr_t *)(base + relocation->r_offset),
        .addend = (uintptr_t)relocation->r_addend,
        .own = symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
                   ? 0
                   : base + symbol->st_value};
}

static void visit_uses(const Loaded *user, bool is_users, UseVisitor *visit, void *context) {
    static const Elf64_Sxword tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t i = 0; i < countof(tables); i++) {
        const Elf64_Rela *at = dynamic_address(user, tables[i][0]),
                         *end = at + dynamic_value(user, tables[i][1]) / sizeof *at;
        for (; at < end; at++) {
            uint32_t type = ELF64_R_TYPE(at->r_info);
            if (!is_address(type) && type != R_X86_64_DTPMOD64) continue;
            SymbolUse use = read_use(user, at);
            use.is_users = is_users;
            visit(context, &use);
        }
    }
}

void loaded_visit(const Loaded *object, UseVisitor *visit, void *context) {
    visit_uses(object, true, visit, context);
}

// dlclose is due.
static bool find_library(Loaded *library, const char *name) {
    *library = (Loaded){.handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)};
    return library->handle && dlinfo(library->handle, RTLD_DI_LINKMAP, (void *)&library->map) == 0;
}

static void visit_library(const char *name, UseVisitor *visit, void *context) {
    Loaded library;
    if (!find_library(&library, name)) return;
    visit_uses(&library, strchr(name, '/'), visit, context);
    dlclose(library.handle);
}

OpenLibraries loaded_open_libraries(const Loaded *object) {
    OpenLibraries libraries = {0};
    const char *names = dynamic_address(object, DT_STRTAB);
    for (const Elf64_Dyn *entry = object->map->l_ld; entry->d_tag != DT_NULL; entry++) {
        Loaded library;
        if (entry->d_tag == DT_AUXILIARY && find_library(&library, names + entry->d_un.d_val))
            vec_push(&libraries, library);
    }
    return libraries;
}

uintptr_t loaded_find_in_libraries(const OpenLibraries *libraries, const char *symbol) {
    vec_each (library, libraries) {
        uintptr_t address = (uintptr_t)dlsym(library->handle, symbol);
        if (address - library->map->l_addr < loaded_size(library)) return address;
    }
    return 0;
}

void loaded_close_libraries(OpenLibraries *libraries) {
    vec_each (library, libraries)
        dlclose(library->handle);
    vec_free(libraries);
}

void loaded_visit_libraries(const Loaded *object, UseVisitor *visit, void *context) {
    const char *names = dynamic_address(object, DT_STRTAB);
    // As in the loader's search. The needed one may be an older build of an auxiliary one.
    for (const Elf64_Sxword *tag = (const Elf64_Sxword[]){DT_AUXILIARY, DT_NEEDED, 0}; *tag; tag++)
        for (const Elf64_Dyn *entry = object->map->l_ld; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == *tag) visit_library(names + entry->d_un.d_val, visit, context);
}

bool loaded_move_uses(const Loaded *object, const DirectUse *uses, size_t count, int64_t distance) {
    char *base = (char *)object->map->l_addr;
    size_t code_size = loaded_data_start(object) - object->map->l_addr;
    code_size -= code_size % (size_t)getpagesize();
    if (llabs(distance) > INT32_MAX - (int64_t)loaded_size(object) ||
        mprotect(base, code_size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    for (const DirectUse *use = uses; use < uses + count; use++) {
        size_t size = use->is_relative ? sizeof(int32_t) : sizeof(int64_t);
        uint64_t value = 0;
        memcpy(&value, base + use->offset, size);
        value += (uint64_t)distance;
        memcpy(base + use->offset, &value, size);
    }
    if (!object->is_packed) mprotect(base, code_size, PROT_READ | PROT_EXEC);
    return true;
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
