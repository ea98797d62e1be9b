#include "worker/statics.h"

#include "base/alloc.h"
#include "base/map.h"

static Map places; // by key

static const DataPlace *find_place(void *links, const char *symbol, DataPlace own) {
    const StaticLink *link = map_get(links, str_from(symbol));
    if (!link) return NULL;
    DataPlace *place = map_get(&places, link->key);
    if (!place)
        map_put(&places, (Str){str_copy(link->key), link->key.len},
                place = alloc_zeroed(sizeof *place));
    if (!place->address && !place->module) *place = own;
    return place;
}

void statics_share(const RunRequest *request, const Loaded *object) {
    Map links = {0};
    vec_each (link, &request->statics) {
        map_put(&links, link->symbol, link);
        // The first object that refers to it defines it, which need not be this one.
        DataPlace *older = link->is_new ? map_get(&places, link->key) : NULL;
        if (older) *older = (DataPlace){0};
    }
    if (request->statics.len) loaded_bind_data(object, find_place, &links);
    map_free(&links);
}
