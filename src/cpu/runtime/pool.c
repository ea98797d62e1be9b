// Pools keep accounts, and no memory: handing a freed block out again would hide a use after free.
//
// Allocating early is harmless, so it happens at once, and only the freeing is queued. A graph's
// allocation is made with its node, and its launches merely mark it as live or not.
#include "cpu/runtime/pool.h"

#include "cpu/runtime/allocate.h"
#include "cpu/runtime/capture.h"
#include "cpu/runtime/registry.h"

#include <sys/param.h>

typedef struct {
    uint64_t current, high;
} Usage;

typedef struct CUmemPoolHandle_st {
    Usage usage;
    size_t max_bytes; // 0 for no limit
    uint64_t release_threshold;
    bool reuse_forbidden[cudaMemPoolReuseAllowInternalDependencies + 1];
    bool destroyed; // and kept until its last block is freed
} Pool;

// An allocation that came from a pool or a graph, or is waiting to be freed.
typedef struct {
    void *pointer;
    size_t size;
    Pool *pool;
    bool live;        // as the program sees it
    unsigned holders; // graph nodes and queued frees
} PoolAllocation;

static Registry pools, blocks;
static Pool default_pool, graph_pool;
static Pool *current_pool = &default_pool;
static size_t queued_frees;

static void add_block(PoolAllocation contents) {
    PoolAllocation *block = alloc_zeroed(sizeof *block);
    *block = contents;
    registry_put(&blocks, block->pointer, block);
    if (!block->pool) return;
    Usage *usage = &block->pool->usage;
    usage->current += block->size;
    usage->high = MAX(usage->high, usage->current);
}

static void free_pool_if_unused(Pool *pool) {
    if (pool->destroyed && pool->usage.current == 0) free(pool);
}

static void forget_block(PoolAllocation *block) {
    if (block->pool) {
        block->pool->usage.current -= block->size;
        free_pool_if_unused(block->pool);
    }
    free(block);
}

static void free_block_if_unused(PoolAllocation *block) {
    if (block->live || block->holders) return;
    allocate_release(block->pointer);
    forget_block(registry_take(&blocks, block->pointer));
}

static void let_go(const void *pointer) {
    PoolAllocation *block = registry_get(&blocks, pointer);
    if (!block) return; // the device was reset
    block->holders--;
    free_block_if_unused(block);
}

static cudaError_t run_free(const Work *work) {
    queued_frees--;
    let_go(work->freed);
    return cudaSuccess;
}

cudaError_t pool_free_in_order(void *pointer, Stream *stream) {
    REQUIRE_VALUE(allocate_is_freeable(pointer));
    if (!registry_get(&blocks, pointer))
        add_block((PoolAllocation){.pointer = pointer, .live = true});
    PoolAllocation *block = registry_get(&blocks, pointer);
    REQUIRE_VALUE(block->live);
    block->live = false;
    if (!stream || stream_is_idle(stream)) {
        free_block_if_unused(block);
        return cudaSuccess;
    }
    SCOPED_WORK(work);
    work = work_new((Work){.type = cudaGraphNodeTypeMemFree, .run = run_free, .freed = pointer});
    block->holders++;
    queued_frees++;
    stream_enqueue(stream, work, NULL);
    return cudaSuccess;
}

bool pool_has_queued_frees(void) {
    return queued_frees > 0;
}

void pool_forget_all(void) {
    for (PoolAllocation *block; (block = registry_take_any(&blocks));)
        forget_block(block);
    current_pool = &default_pool;
}

// ---- In graphs

static void dispose_allocation(Work *work) {
    let_go(work->allocation.dptr);
}

cudaError_t work_for_allocation(size_t size, void **pointer, Work **work) {
    REQUIRE_VALUE(size);
    TRY(allocate_memory(MEMORY_DEVICE, size, 0, pointer));
    add_block(
        (PoolAllocation){.pointer = *pointer, .size = size, .pool = &graph_pool, .holders = 1});
    struct cudaMemAllocNodeParams params = {
        .poolProps = {.allocType = cudaMemAllocationTypePinned,
                      .location.type = cudaMemLocationTypeDevice},
        .bytesize = size,
        .dptr = *pointer};
    *work = work_new((Work){
        .type = cudaGraphNodeTypeMemAlloc, .dispose = dispose_allocation, .allocation = params});
    return cudaSuccess;
}

cudaError_t work_for_free(void *pointer, Work **work) {
    const PoolAllocation *block = registry_get(&blocks, pointer);
    REQUIRE_VALUE(block && block->pool == &graph_pool);
    *work = work_new((Work){.type = cudaGraphNodeTypeMemFree, .freed = pointer});
    return cudaSuccess;
}

cudaError_t pool_replay_allocation(const Work *work, bool auto_free) {
    PoolAllocation *block = registry_get(&blocks, work->allocation.dptr);
    REQUIRE_VALUE(block && (auto_free || !block->live));
    block->live = true;
    return cudaSuccess;
}

// ---- The API: allocating

static cudaError_t check_pool(cudaMemPool_t pool) {
    REQUIRE_VALUE(pool && (pool == &default_pool || registry_get(&pools, pool)));
    return cudaSuccess;
}

static cudaError_t allocate_from(Pool *pool, size_t size, cudaStream_t handle, void **pointer) {
    Stream *stream;
    TRY(check_pool(pool));
    TRY(stream_use(handle, &stream));
    if (stream->capture && size) {
        SCOPED_WORK(work);
        TRY(work_for_allocation(size, pointer, &work));
        return capture_add(stream, work);
    }
    REQUIRE(!pool->max_bytes || saturating_sum(pool->usage.current, size) <= pool->max_bytes,
            cudaErrorMemoryAllocation);
    TRY(allocate_memory(MEMORY_DEVICE, size, 0, pointer));
    if (size)
        add_block((PoolAllocation){.pointer = *pointer, .size = size, .pool = pool, .live = true});
    return cudaSuccess;
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) {
    ENTER();
    return allocate_from(current_pool, size, stream, pointer);
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream) {
    ENTER();
    return allocate_from(pool, size, stream, pointer);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t handle) {
    ENTER();
    Stream *stream;
    TRY(stream_use(handle, &stream));
    if (!pointer) return cudaSuccess;
    if (!stream->capture) return pool_free_in_order(pointer, stream);
    SCOPED_WORK(work);
    TRY(work_for_free(pointer, &work));
    return capture_add(stream, work);
}

// ---- The API: pools

cudaError_t cudaMemPoolCreate(cudaMemPool_t *handle, const struct cudaMemPoolProps *properties) {
    ENTER();
    REQUIRE_VALUE(handle && properties && properties->allocType && properties->location.type);
    if (properties->allocType != cudaMemAllocationTypePinned || properties->handleTypes ||
        properties->location.type != cudaMemLocationTypeDevice)
        return call_unsupported("pools of host, managed or shareable memory");
    REQUIRE_VALUE(properties->location.id == 0);
    Pool *pool = alloc_zeroed(sizeof *pool);
    pool->max_bytes = properties->maxSize;
    registry_put(&pools, pool, pool);
    *handle = pool;
    return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t handle) {
    ENTER();
    Pool *pool = registry_take(&pools, handle);
    REQUIRE_VALUE(pool);
    if (current_pool == pool) current_pool = &default_pool;
    pool->destroyed = true;
    free_pool_if_unused(pool);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    REQUIRE_DEVICE(device);
    REQUIRE_VALUE(pool);
    *pool = &default_pool;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) {
    ENTER();
    REQUIRE_DEVICE(device);
    REQUIRE_VALUE(pool);
    *pool = current_pool;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
    ENTER();
    REQUIRE_DEVICE(device);
    TRY(check_pool(pool));
    current_pool = pool;
    return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes_to_keep) {
    ENTER();
    (void)bytes_to_keep;
    return check_pool(pool);
}

// The one device can always reach its pools, and nothing else can.
cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *access,
                                 size_t count) {
    ENTER();
    REQUIRE_VALUE(access || count == 0);
    TRY(check_pool(pool));
    for (size_t i = 0; i < count; i++) {
        REQUIRE_VALUE(access[i].location.type == cudaMemLocationTypeDevice);
        REQUIRE_DEVICE(access[i].location.id);
        REQUIRE(access[i].flags == cudaMemAccessFlagsProtReadWrite, cudaErrorInvalidDevice);
    }
    return cudaSuccess;
}

cudaError_t cudaMemPoolGetAccess(enum cudaMemAccessFlags *flags, cudaMemPool_t pool,
                                 struct cudaMemLocation *location) {
    ENTER();
    REQUIRE_VALUE(flags && location && location->type == cudaMemLocationTypeDevice);
    REQUIRE_DEVICE(location->id);
    TRY(check_pool(pool));
    *flags = cudaMemAccessFlagsProtReadWrite;
    return cudaSuccess;
}

static cudaError_t reset_high_mark(Usage *usage, const uint64_t *value) {
    REQUIRE_VALUE(*value == 0);
    usage->high = usage->current;
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    ENTER();
    REQUIRE_VALUE(value);
    TRY(check_pool(pool));
    switch (attribute) {
    case cudaMemPoolReuseFollowEventDependencies:
    case cudaMemPoolReuseAllowOpportunistic:
    case cudaMemPoolReuseAllowInternalDependencies:
        pool->reuse_forbidden[attribute] = !*(int *)value;
        return cudaSuccess;
    case cudaMemPoolAttrReleaseThreshold:
        pool->release_threshold = *(uint64_t *)value;
        return cudaSuccess;
    case cudaMemPoolAttrReservedMemHigh:
    case cudaMemPoolAttrUsedMemHigh: return reset_high_mark(&pool->usage, value);
    default: return call_fail(cudaErrorInvalidValue);
    }
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    ENTER();
    REQUIRE_VALUE(value);
    TRY(check_pool(pool));
    switch (attribute) {
    case cudaMemPoolReuseFollowEventDependencies:
    case cudaMemPoolReuseAllowOpportunistic:
    case cudaMemPoolReuseAllowInternalDependencies:
        *(int *)value = !pool->reuse_forbidden[attribute];
        break;
    case cudaMemPoolAttrReleaseThreshold: *(uint64_t *)value = pool->release_threshold; break;
    case cudaMemPoolAttrReservedMemCurrent:
    case cudaMemPoolAttrUsedMemCurrent: *(uint64_t *)value = pool->usage.current; break;
    case cudaMemPoolAttrReservedMemHigh:
    case cudaMemPoolAttrUsedMemHigh: *(uint64_t *)value = pool->usage.high; break;
    default: return call_fail(cudaErrorInvalidValue);
    }
    return cudaSuccess;
}

// ---- The API: the memory of graphs

static bool is_high_mark(enum cudaGraphMemAttributeType attribute) {
    return attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh;
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value) {
    ENTER();
    REQUIRE_DEVICE(device);
    REQUIRE_VALUE(value && (unsigned)attribute <= cudaGraphMemAttrReservedMemHigh);
    *(uint64_t *)value = is_high_mark(attribute) ? graph_pool.usage.high : graph_pool.usage.current;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value) {
    ENTER();
    REQUIRE_DEVICE(device);
    REQUIRE_VALUE(value && is_high_mark(attribute));
    return reset_high_mark(&graph_pool.usage, value);
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
    REQUIRE_DEVICE(device);
    return cudaSuccess;
}
