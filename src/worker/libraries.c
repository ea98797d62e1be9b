// A library stays loaded while cells come and go, so the loader's choices for it go out of date:
//
//     int hook() { return 1; }     the library's run() calls this, as it would in a program
//     int hook() { return 2; }     and must now call this
//
// So each cell rewrites the library's references, as it does its own (worker/loaded.c).
#include "worker/libraries.h"

#include "base/alloc.h"
#include "base/cxx_library.h"
#include "base/map.h"
#include "base/page.h"
#include "worker/statics.h"
#include "worker/variables.h"

#include <dlfcn.h>
#include <sys/mman.h>

typedef struct {
    const Loaded *object;
    OpenLibraries libraries;
    Map statics, provided; // by symbol, of StaticLink and of ProvidedSymbol
} Binder;

typedef struct {
    uintptr_t *slot;
    uintptr_t value;
} Written;

static Map written;                    // by the slot's address
static Vec(uintptr_t) users_libraries; // where each was loaded, older builds too

static DataPlace present_place(const SymbolUse *use) {
    return use->kind == USE_THREAD_LOCAL ? (DataPlace){use->slot[0], use->slot[1]}
                                         : (DataPlace){0, *use->slot - use->addend};
}

// A pointer that has been assigned to is the user's.
static bool is_untouched(const SymbolUse *use, const Written *last) {
    if (last) return *use->slot == last->value;
    Dl_info found;
    uintptr_t address = present_place(use).address;
    return address ? dladdr((void *)address, &found) && found.dli_sname &&
                         strcmp(found.dli_sname, use->symbol) == 0
                   : !use->own;
}

static void remember(uintptr_t *slot, Written *last) {
    if (!last) {
        last = alloc_zeroed(sizeof *last);
        last->slot = slot;
        map_put(&written, (Str){(const char *)&last->slot, sizeof slot}, last);
    }
    last->value = *slot;
}

// The loader protects most of them once it has filled them in.
static void write_slot(uintptr_t *slot, uintptr_t value) {
    if (mprotect((void *)((uintptr_t)slot / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE) == 0)
        *slot = value;
}

// A call that has not been made yet still leads into the caller itself.
static bool is_unbound(const SymbolUse *use) {
    return present_place(use).address - use->library->map->l_addr < loaded_size(use->library);
}

// In a program the user's libraries come before the C library, which has a `step` and a `connect`
// too.
static bool may_lead_to_system(const SymbolUse *use) {
    Str symbol = str_from(use->symbol);
    if (str_starts(symbol, "_") || str_contains_any(symbol, "alloc free memalign")) return false;
    if (is_unbound(use)) return true;
    Dl_info found;
    return dladdr((void *)present_place(use).address, &found) &&
           str_contains_any(str_from(found.dli_fname), "/libc.so /libm.so /libc-2 /libm-2");
}

static bool is_users_library(uintptr_t base) {
    vec_each (known, &users_libraries)
        if (*known == base) return true;
    return false;
}

// What one library takes from another must follow when that other is built again.
static bool may_lead_to_older_build(const Binder *binder, const SymbolUse *use) {
    Dl_info found;
    return use->library != binder->object && !use->own && !cxx_library_symbol(use->symbol) &&
           dladdr((void *)present_place(use).address, &found) &&
           is_users_library((uintptr_t)found.dli_fbase);
}

static void bind_to_first_definition(void *context, const SymbolUse *use) {
    const Binder *binder = context;
    if (!use->is_users || use->kind != USE_ADDRESS) return;
    uintptr_t first =
        use->own ? use->own : loaded_find_in_libraries(&binder->libraries, use->symbol);
    if (first && first != present_place(use).address &&
        (may_lead_to_system(use) || may_lead_to_older_build(binder, use)))
        write_slot(use->slot, first + use->addend);
}

static void offer(void *context, const SymbolUse *use) {
    uintptr_t base = use->library->map->l_addr;
    if (use->is_users && !is_users_library(base)) vec_push(&users_libraries, base);
    bind_to_first_definition(context, use);
    const StaticLink *link = map_get(&((Binder *)context)->statics, str_from(use->symbol));
    if (link && use->kind != USE_STORED) statics_offer(link, present_place(use));
}

static void bind(void *context, const SymbolUse *use) {
    const Binder *binder = context;
    const StaticLink *link = map_get(&binder->statics, str_from(use->symbol));
    const ProvidedSymbol *provided = map_get(&binder->provided, str_from(use->symbol));
    if (!provided && !(link && link->library_symbol.len)) return;
    Written *last = map_get(&written, (Str){(const char *)&use->slot, sizeof use->slot});
    if (use->kind == USE_STORED && !is_untouched(use, last)) return;
    DataPlace place = link ? statics_place(link) : (DataPlace){0};
    if (provided && provided->variable.len) {
        // From now on the slot follows the variable's declarations, as a cell's own does.
        write_slot(use->slot, use->addend);
        place.address = (uintptr_t)variables_resolve(provided->variable.data, (void **)use->slot);
    } else if (provided && !place.address && !place.module) {
        place.address = binder->object->map->l_addr + provided->address;
    }
    if (use->kind == USE_THREAD_LOCAL && place.module) {
        write_slot(&use->slot[0], place.module);
        write_slot(&use->slot[1], place.address);
    } else if (use->kind != USE_THREAD_LOCAL && place.address) {
        write_slot(use->slot, place.address + use->addend);
    }
    if (use->kind == USE_STORED) remember(use->slot, last);
}

static Binder binder_open(const RunRequest *request, const Loaded *object) {
    Binder binder = {.object = object, .libraries = loaded_open_libraries(object)};
    vec_each (link, &request->statics)
        if (!link->follows_libraries)
            map_put(&binder.statics, link->library_symbol.len ? link->library_symbol : link->symbol,
                    link);
    vec_each (provided, &request->provided)
        map_put(&binder.provided, provided->symbol, provided);
    return binder;
}

static void binder_close(Binder *binder) {
    loaded_close_libraries(&binder->libraries);
    map_free(&binder->statics);
    map_free(&binder->provided);
}

void libraries_offer_statics(const RunRequest *request, const Loaded *object) {
    Binder binder = binder_open(request, object);
    loaded_visit_libraries(object, offer, &binder);
    // What was hidden in an archive is used without a relocation.
    vec_each (link, &request->statics) {
        uintptr_t copy =
            link->library_symbol.len && !link->follows_libraries
                ? loaded_find_in_libraries(&binder.libraries, link->library_symbol.data)
                : 0;
        if (copy) statics_offer(link, (DataPlace){0, copy});
    }
    binder_close(&binder);
}

void libraries_bind(const RunRequest *request, const Loaded *object) {
    Binder binder = binder_open(request, object);
    loaded_visit_libraries(object, bind, &binder);
    if (binder.libraries.len) loaded_visit(object, bind_to_first_definition, &binder);
    binder_close(&binder);
}
