// The memory that the cells' code has allocated and not freed, on the host and through CUDA. Any
// thread may call these.
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum { BLOCK_HOST, BLOCK_PINNED, BLOCK_MANAGED, BLOCK_DEVICE } BlockKind;

typedef struct {
    char *base;
    size_t size;
    BlockKind kind;
    uint64_t serial; // tells CUDA's blocks at one address apart
} Block;

typedef Vec(Block) Blocks;

static inline bool block_holds(Block block, const void *address) {
    return (uintptr_t)address - (uintptr_t)block.base < block.size;
}

void blocks_add(void *base, size_t size, BlockKind kind);
// Call it before the memory is freed, or another thread's new block could be taken for it.
void blocks_remove(const void *base);
// After a reset of the device.
void blocks_remove_all_of_cuda(void);

// The one that holds the address. A small block of the host's may have been forgotten.
bool blocks_find(const void *address, Block *found);
// For one of CUDA's that begins there. It is cheap enough for every free().
bool blocks_find_cuda_at(const void *base, Block *found);
// The caller frees the list.
Blocks blocks_list_cuda(void);
