#include "worker/statics.h"

#include "base/alloc.h"
#include "base/map.h"
#include "worker/services.h"

typedef struct {
    DataPlace place;
    uintptr_t given_up; // stands for its last place; inverted, so that it keeps no object loaded
} Shared;

typedef struct {
    Shared *shared, before;
} Replaced;

static Map all;                // of Shared, by key
static Vec(Replaced) replaced; // by the sweep's point that is running

static Shared *shared_of(Str key) {
    Shared *shared = map_get(&all, key);
    if (!shared)
        map_put(&all, (Str){str_copy(key), key.len}, shared = alloc_zeroed(sizeof *shared));
    return shared;
}

static const DataPlace *settle_place(const StaticLink *link, DataPlace own) {
    DataPlace *place = &shared_of(link->key)->place;
    if (!place->address && !place->module) *place = own;
    return place;
}

static const DataPlace *find_place(void *links, const char *symbol, DataPlace own) {
    const StaticLink *link = map_get(links, str_from(symbol));
    return link ? settle_place(link, own) : NULL;
}

// A distance in code is no pointer that would keep the static's object loaded.
static void pin(uintptr_t address) {
    static Vec(uintptr_t) pinned;
    vec_each (known, &pinned)
        if (*known == address) return;
    vec_push(&pinned, address);
}

static void link_internal(const StaticLink *link, const Loaded *object) {
    uintptr_t own = object->map->l_addr + link->address;
    int64_t distance = (int64_t)(settle_place(link, (DataPlace){0, own})->address - own);
    if (distance) pin(own + (uintptr_t)distance);
    if (distance && !loaded_move_uses(object, link->uses.items, link->uses.len, distance))
        worker_fail(FAILURE_LINK,
                    "this cell cannot reach the library's variable '%s', as memory is too "
                    "scattered; restart the kernel",
                    link->key.data);
}

bool statics_need_nearness(const RunRequest *request) {
    vec_each (link, &request->statics)
        if (link->address) return true;
    return false;
}

void statics_begin(const RunRequest *request, bool follows_libraries) {
    vec_each (link, &request->statics) {
        if (link->follows_libraries != follows_libraries || !link->is_new) continue;
        Shared *shared = shared_of(link->key);
        if (request->is_sweep_point) vec_push(&replaced, (Replaced){shared, *shared});
        // The first object that refers to it defines it, which need not be this one.
        *shared = (Shared){.given_up = ~(shared->place.address + shared->place.module)};
    }
}

void statics_offer(const StaticLink *link, DataPlace copy) {
    bool is_given_up = shared_of(link->key)->given_up == ~(copy.address + copy.module);
    if (link->library_symbol.len && !(link->replaces_library && is_given_up))
        settle_place(link, copy);
}

DataPlace statics_place(const StaticLink *link) {
    return shared_of(link->key)->place;
}

void statics_share(const RunRequest *request, const Loaded *object, bool follows_libraries) {
    Map links = {0};
    vec_each (link, &request->statics)
        if (link->follows_libraries == follows_libraries && !link->address)
            map_put(&links, link->symbol, link);
    if (links.used) loaded_bind_data(object, find_place, &links);
    map_free(&links);
    vec_each (link, &request->statics)
        if (link->follows_libraries == follows_libraries && link->address)
            link_internal(link, object);
}

void statics_hold_back(const RunRequest *request, bool holds) {
    enum { HELD = 2 }; // code tests the first byte for 0, and sets it to 1
    vec_each (link, &request->statics) {
        DataPlace place = link->holds_back ? statics_place(link) : (DataPlace){0};
        if (!place.address || place.module) continue;
        uint8_t *guard = (uint8_t *)place.address;
        *guard = holds ? *guard | HELD : *guard & ~HELD;
    }
}

void statics_end_point(void) {
    for (; replaced.len; replaced.len--)
        *vec_last(&replaced).shared = vec_last(&replaced).before;
}
