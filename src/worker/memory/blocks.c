// Every malloc of a cell and every free of the process comes here, so small blocks take no lock and
// no memory of their own. Each is one word in a table that is indexed by its address:
//
//     40 bytes at 0x55d0c0a012a0      small[0x55d0c0a012a0 / 16 % SLOTS] = 0x55d0c0a012a0'0028
//
// A newer block may take the slot. The older one's size is then unknown, which is never a false
// alarm. Large blocks, and all of CUDA's, are in a tree.
#include "worker/memory/blocks.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>

enum { GRAIN = 16, SMALL_BYTES = 2048, SIZE_BITS = 16, SLOTS = 1 << 17, COUNTERS = 16381 };

static _Atomic uint64_t small[SLOTS];
// How many blocks of the tree begin at addresses with each hash, so that most frees skip the lock.
static atomic_uint starts[COUNTERS];

static struct {
    pthread_mutex_t lock;
    void *root;
    uint64_t serial;
} tree = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP}; // the tree frees its own nodes

static void lock(void) {
    pthread_mutex_lock(&tree.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&tree.lock);
}

static void renew_lock(void) {
    tree.lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

__attribute__((constructor)) static void survive_forks(void) {
    pthread_atfork(lock, unlock, renew_lock);
}

static _Atomic uint64_t *slot_of(uintptr_t address) {
    return &small[address / GRAIN % SLOTS];
}

static Block read_slot(uintptr_t address) {
    uint64_t word = atomic_load_explicit(slot_of(address), memory_order_relaxed);
    return (Block){.base = (char *)(word >> SIZE_BITS), .size = (uint16_t)word};
}

static atomic_uint *starts_at(const void *base) {
    return &starts[(uintptr_t)base / GRAIN % COUNTERS];
}

// Blocks that overlap are equal.
static int by_address(const void *a, const void *b) {
    const Block *x = a, *y = b;
    return ((uintptr_t)x->base >= (uintptr_t)y->base + y->size) -
           ((uintptr_t)y->base >= (uintptr_t)x->base + x->size);
}

static Block *overlapping(const void *base, size_t size) {
    Block **node = tfind(&(Block){.base = (char *)base, .size = size}, &tree.root, by_address);
    return node ? *node : NULL;
}

static void take_out(Block *block) {
    tdelete(block, &tree.root, by_address);
    --*starts_at(block->base);
    free(block);
}

void blocks_add(void *base, size_t size, BlockKind kind) {
    if (!base || !size) return;
    if (kind == BLOCK_HOST && size < SMALL_BYTES) {
        atomic_store_explicit(slot_of((uintptr_t)base), (uint64_t)base << SIZE_BITS | size,
                              memory_order_relaxed);
        return;
    }
    Block *block = alloc_zeroed(sizeof *block);
    lock();
    // A library may have given these back to CUDA.
    for (Block *stale; (stale = overlapping(base, size));)
        take_out(stale);
    *block = (Block){base, size, kind, kind == BLOCK_HOST ? 0 : ++tree.serial};
    ++*starts_at(base);
    tsearch(block, &tree.root, by_address);
    unlock();
}

void blocks_remove(const void *base) {
    if (!base) return;
    if (read_slot((uintptr_t)base).base == base)
        atomic_store_explicit(slot_of((uintptr_t)base), 0, memory_order_relaxed);
    if (!*starts_at(base)) return;
    lock();
    Block *block = overlapping(base, 1);
    if (block && block->base == base) take_out(block);
    unlock();
}

void blocks_remove_all_of_cuda(void) {
    Blocks all = blocks_list_cuda();
    vec_each (block, &all)
        blocks_remove(block->base);
    vec_free(&all);
}

static bool find_in_tree(const void *address, Block *found) {
    lock();
    const Block *block = overlapping(address, 1);
    if (block) *found = *block;
    unlock();
    return block != NULL;
}

bool blocks_find(const void *address, Block *found) {
    if (find_in_tree(address, found)) return true;
    for (size_t back = 0; back <= SMALL_BYTES; back += GRAIN) {
        *found = read_slot((uintptr_t)address - back);
        if (block_holds(*found, address)) return true;
    }
    return false;
}

bool blocks_find_cuda_at(const void *base, Block *found) {
    return *starts_at(base) && find_in_tree(base, found) && found->base == base &&
           found->kind != BLOCK_HOST;
}

static void collect_cuda(const void *node, VISIT visit, void *list) {
    const Block *block = *(Block *const *)node;
    if ((visit == postorder || visit == leaf) && block->kind != BLOCK_HOST)
        vec_push((Blocks *)list, *block);
}

Blocks blocks_list_cuda(void) {
    Blocks list = {0};
    lock();
    twalk_r(tree.root, collect_cuda, &list);
    unlock();
    return list;
}
