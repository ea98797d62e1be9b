// A search tree from libc. A Map would not do: it goes on borrowing the keys that were removed.
#include "cpu/runtime/registry.h"

#include "base/alloc.h"

#include <search.h>
#include <stdint.h>

typedef struct {
    const void *key;
    void *object;
} Registration;

static int compare(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const Registration *)left)->key;
    uintptr_t b = (uintptr_t)((const Registration *)right)->key;
    return (a > b) - (a < b);
}

static Registration *find(const Registry *registry, const void *key) {
    Registration **node =
        (Registration **)tfind(&(Registration){.key = key}, &registry->root, compare);
    return node ? *node : NULL;
}

void registry_put(Registry *registry, const void *key, void *object) {
    registry_take(registry, key);
    Registration *entry = alloc_zeroed(sizeof *entry);
    *entry = (Registration){key, object};
    if (!tsearch(entry, &registry->root, compare)) abort();
}

void *registry_get(const Registry *registry, const void *key) {
    Registration *entry = find(registry, key);
    return entry ? entry->object : NULL;
}

void *registry_take(Registry *registry, const void *key) {
    Registration *entry = find(registry, key);
    if (!entry) return NULL;
    void *object = entry->object;
    tdelete(entry, &registry->root, compare);
    free(entry);
    return object;
}

void *registry_take_any(Registry *registry) {
    return registry->root ? registry_take(registry, (*(Registration **)registry->root)->key) : NULL;
}
