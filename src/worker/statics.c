#include "worker/statics.h"

#include "base/alloc.h"
#include "base/map.h"

typedef struct {
    DataPlace *place, before;
} Replaced;

static Map places;             // by key
static Vec(Replaced) replaced; // by the sweep's point that is running

static DataPlace *place_of(Str key) {
    DataPlace *place = map_get(&places, key);
    if (!place)
        map_put(&places, (Str){str_copy(key), key.len}, place = alloc_zeroed(sizeof *place));
    return place;
}

static const DataPlace *find_place(void *links, const char *symbol, DataPlace own) {
    const StaticLink *link = map_get(links, str_from(symbol));
    if (!link) return NULL;
    DataPlace *place = place_of(link->key);
    if (!place->address && !place->module) *place = own;
    return place;
}

void statics_share(const RunRequest *request, const Loaded *object) {
    Map links = {0};
    vec_each (link, &request->statics) {
        map_put(&links, link->symbol, link);
        if (!link->is_new) continue;
        DataPlace *place = place_of(link->key);
        if (request->is_sweep_point) vec_push(&replaced, (Replaced){place, *place});
        // The first object that refers to it defines it, which need not be this one.
        *place = (DataPlace){0};
    }
    if (request->statics.len) loaded_bind_data(object, find_place, &links);
    map_free(&links);
}

void statics_end_point(void) {
    for (; replaced.len; replaced.len--)
        *vec_last(&replaced).place = vec_last(&replaced).before;
}
