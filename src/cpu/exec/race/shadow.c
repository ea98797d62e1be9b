// The table has levels, as a processor's page table does, so it grows with the memory that a launch
// touches and not with what is allocated.
#include "cpu/exec/race/shadow.h"

#include "base/alloc.h"

enum { LEVELS = 4, LEVEL_BITS = 9, ENTRIES = 1 << LEVEL_BITS };

struct ShadowTable {
    _Atomic(void *) entries[ENTRIES]; // tables, or pages at level 0
};

ShadowPage *shadow_page_new(void) {
    ShadowPage *page = alloc_zeroed(sizeof *page);
    page->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP; // it is held briefly
    page->layers[page->depth++] = page->first_layer;
    return page;
}

void shadow_page_free(ShadowPage *page) {
    for (unsigned i = 1; page && i < page->depth; i++)
        free(page->layers[i]);
    free(page);
}

void shadow_page_deepen(ShadowPage *page) {
    page->layers[page->depth++] = alloc_zeroed(sizeof page->first_layer);
}

ShadowTable *shadow_table_new(void) {
    return alloc_zeroed(sizeof(ShadowTable));
}

static void free_level(ShadowTable *table, int level) {
    for (int i = 0; i < ENTRIES; i++) {
        void *entry = table->entries[i];
        if (entry && level) free_level(entry, level - 1);
        if (entry && !level) shadow_page_free(entry);
    }
    free(table);
}

void shadow_table_free(ShadowTable *table) {
    free_level(table, LEVELS - 1);
}

static void *fill_entry(_Atomic(void *) *entry, int level) {
    void *made = level ? (void *)shadow_table_new() : shadow_page_new(), *rival = NULL;
    if (atomic_compare_exchange_strong(entry, &rival, made)) return made;
    free(made);
    return rival;
}

ShadowPage *shadow_table_page(ShadowTable *table, uintptr_t number) {
    void *node = table;
    for (int level = LEVELS - 1; level >= 0; level--) {
        _Atomic(void *) *entry =
            &((ShadowTable *)node)->entries[(number >> level * LEVEL_BITS) % ENTRIES];
        node = *entry;
        if (!node) node = fill_entry(entry, level);
    }
    return node;
}
