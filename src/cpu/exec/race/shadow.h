// Room for the records of accesses to each 4-byte word of memory.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { SHADOW_PAGE_BYTES = 4096, SHADOW_WORDS = SHADOW_PAGE_BYTES / 4, SHADOW_LAYERS = 4 };

// A word's records fill the layers from the first, and a 0 ends them. A layer takes twice the bytes
// that it describes, and is made when a word first needs it.
typedef struct ShadowPage {
    pthread_mutex_t lock;
    unsigned depth;
    uint64_t *layers[SHADOW_LAYERS];
    // A bit for each word to whose records another read would add nothing, during `phase`. These
    // may be read without the lock.
    atomic_uint phase;
    _Atomic uint64_t settled[SHADOW_WORDS / 64];
    uint64_t first_layer[SHADOW_WORDS];
} ShadowPage;

ShadowPage *shadow_page_new(void) __attribute__((returns_nonnull));
void shadow_page_free(ShadowPage *page);
void shadow_page_deepen(ShadowPage *page);

// Pages by host address, for all workers at once.
typedef struct ShadowTable ShadowTable;

ShadowTable *shadow_table_new(void);
void shadow_table_free(ShadowTable *table);
// The page for the addresses from number * SHADOW_PAGE_BYTES, made if need be.
ShadowPage *shadow_table_page(ShadowTable *table, uintptr_t number)
    __attribute__((returns_nonnull));
