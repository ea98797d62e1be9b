// Device work on a GPU, from CUPTI's activity records. The library is loaded by the first trace and
// detached after each, so cells that are not traced never meet it.
#include "worker/measure/counters.h"
#include "worker/measure/device.h"
#include "worker/measure/managed.h"
#include "worker/measure/trace.h"

#include <cupti.h>
#include <stdatomic.h>
#include <stdio.h>

enum { BUFFER_SIZE = 64 << 10 };

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)                                                                            \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiGetStreamIdEx)                                                                          \
    X(cuptiFinalize)                                                                               \
    X(cuptiGetCallbackName)                                                                        \
    X(cuptiSetThreadIdType)                                                                        \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityRegisterTimestampCallback)                                                      \
    X(cuptiActivityConfigureUnifiedMemoryCounter)                                                  \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
    bool loaded;
    atomic_bool awaits_managed_memory;
    CUpti_SubscriberHandle subscriber;
    TraceCallback *watcher;
    Vec(CUpti_ActivityKind) enabled;
} cupti;

static bool load(void) {
    if (cupti.loaded) return true;
    cupti.loaded = true;
#define FIND(name) cupti.loaded &= (cupti.name = device_cupti_symbol(#name)) != NULL;
    CUPTI_FUNCTIONS(FIND)
#undef FIND
    return cupti.loaded;
}

// The fields that all records of device work have, under the same names.
#define DEVICE_WORK(record, event_kind, event_name)                                                \
    .kind = (event_kind), .name = (event_name), .start = (record)->start, .end = (record)->end,    \
    .stream = (record)->streamId, .correlation = (record)->correlationId,                          \
    .in_graph = (record)->graphId != 0

static TraceEvent kernel_event(const CUpti_ActivityKernel10 *record) {
    return (TraceEvent){DEVICE_WORK(record, TRACE_KERNEL, record->name),
                        .kernel = {{record->gridX, record->gridY, record->gridZ},
                                   {record->blockX, record->blockY, record->blockZ}}};
}

static const char *host_memory_name(uint8_t kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE: return "pageable";
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED: return "pinned";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC: return "managed";
    default: return NULL;
    }
}

static TraceEvent copy_event(const CUpti_ActivityMemcpy6 *record) {
    const char *direction = "device to device", *memory = NULL;
    switch (record->copyKind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        direction = "host to device";
        memory = host_memory_name(record->srcKind);
        break;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        direction = "device to host";
        memory = host_memory_name(record->dstKind);
        break;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH: direction = "host to host"; break;
    default: break;
    }
    return (TraceEvent){DEVICE_WORK(record, TRACE_COPY, direction),
                        .transfer = {record->bytes, memory}};
}

static TraceEvent peer_copy_event(const CUpti_ActivityMemcpyPtoP4 *record) {
    return (TraceEvent){DEVICE_WORK(record, TRACE_COPY, "peer to peer"),
                        .transfer.bytes = record->bytes};
}

static TraceEvent memset_event(const CUpti_ActivityMemset4 *record) {
    return (TraceEvent){DEVICE_WORK(record, TRACE_MEMSET, "memset"),
                        .transfer.bytes = record->bytes};
}

static TraceEvent migration_event(const CUpti_ActivityUnifiedMemoryCounter3 *record) {
    bool to_host =
        record->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
    return (TraceEvent){.kind = TRACE_MIGRATION,
                        .name = to_host ? "migration to host" : "migration to device",
                        .start = record->start,
                        .end = record->end,
                        .transfer = {record->value, "managed"}};
}

// As the user wrote it: "cudaMemcpy_ptds_v7000" is "cudaMemcpy". The result lasts until the next.
static const char *call_name(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    static _Thread_local char name[96];
    const char *full = NULL;
    cupti.cuptiGetCallbackName(domain, id, &full);
    if (!full) return "(unknown call)";
    full += strspn(full, "_");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(full, "_"), full);
    return name;
}

static TraceEvent call_event(const CUpti_ActivityAPI *record, CUpti_CallbackDomain domain) {
    return (TraceEvent){.kind = TRACE_CALL,
                        .name = call_name(domain, record->cbid),
                        .start = record->start,
                        .end = record->end,
                        .thread = record->threadId,
                        .correlation = record->correlationId};
}

static void add_record(const CUpti_Activity *activity) {
    const void *record = activity;
    TraceEvent event;
    switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: event = kernel_event(record); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: event = copy_event(record); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2: event = peer_copy_event(record); break;
    case CUPTI_ACTIVITY_KIND_MEMSET: event = memset_event(record); break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: event = migration_event(record); break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
        event = call_event(record, CUPTI_CB_DOMAIN_RUNTIME_API);
        break;
    case CUPTI_ACTIVITY_KIND_DRIVER: event = call_event(record, CUPTI_CB_DOMAIN_DRIVER_API); break;
    default: return;
    }
    if (event.start && event.end >= event.start)
        trace_add(event);
    else if (trace_is_device_work(&event))
        trace_add_dropped(1); // it has not ended, or CUPTI had no device memory to time it
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = alloc_resize(NULL, BUFFER_SIZE);
    *size = BUFFER_SIZE;
    *max_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    (void)size;
    CUpti_Activity *record = NULL;
    while (used && cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        add_record(record);
    size_t dropped = 0;
    cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    trace_add_dropped(dropped);
    free(buffer);
}

static void CUPTIAPI pass_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void *data) {
    (void)user;
    if (cupti.watcher) cupti.watcher(domain, id, data);
}

bool trace_cupti_watch(unsigned domain, unsigned id, TraceCallback *callback) {
    if (callback) cupti.watcher = callback;
    return cupti.enabled.len && cupti.cuptiEnableCallback(callback != NULL, cupti.subscriber,
                                                          domain, id) == CUPTI_SUCCESS;
}

uint32_t trace_cupti_stream(void *context, void *stream) {
    uint32_t id = 0;
    cupti.cuptiGetStreamIdEx(context, stream, stream == CU_STREAM_PER_THREAD, &id);
    return id;
}

static void flush(void) {
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void stop(void) {
    cupti.awaits_managed_memory = false;
    bool idle = device_wait();
    vec_each (kind, &cupti.enabled)
        cupti.cuptiActivityDisable(*kind);
    vec_free(&cupti.enabled);
    flush();
    cupti.cuptiUnsubscribe(cupti.subscriber);
    // Disabling alone leaves its hooks in the driver. Detaching is safe only on an idle device.
    if (idle) cupti.cuptiFinalize();
}

static bool enable(CUpti_ActivityKind kind) {
    if (cupti.cuptiActivityEnable(kind) != CUPTI_SUCCESS) return false;
    vec_push(&cupti.enabled, kind);
    return true;
}

// Not every system can report migration, and the rest of the trace does not depend on it.
void trace_cupti_follow_migration(void) {
    if (!atomic_exchange(&cupti.awaits_managed_memory, false)) return;
    CUpti_ActivityUnifiedMemoryCounterConfig both[] = {
        {.kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD},
        {.kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH}};
    for (size_t i = 0; i < countof(both); i++) {
        both[i].scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
        both[i].enable = 1;
    }
    if (cupti.cuptiActivityConfigureUnifiedMemoryCounter(both, countof(both)) == CUPTI_SUCCESS)
        enable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

// CUPTI begins to report migration only once it has seen managed memory being allocated.
static void follow_earlier_managed_memory(void) {
    void *bait = NULL;
    trace_cupti_follow_migration();
    if (RUNTIME(cudaMallocManaged)(&bait, 1, cudaMemAttachGlobal) == cudaSuccess)
        RUNTIME(cudaFree)(bait);
    else
        RUNTIME(cudaGetLastError)();
}

static const char *start(TraceScope scope) {
    if (!load()) return "CUPTI was not found";
    // Subscribing is how CUPTI tells whether it is free; the activity API would take it regardless.
    CUptiResult result = cupti.cuptiSubscribe(&cupti.subscriber, pass_callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return "another profiler holds CUPTI";
    if (result != CUPTI_SUCCESS) return "CUPTI does not work with this driver or device";

    cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    bool started =
        cupti.cuptiActivityRegisterTimestampCallback(trace_now) == CUPTI_SUCCESS &&
        cupti.cuptiActivityRegisterCallbacks(lend_buffer, read_buffer) == CUPTI_SUCCESS &&
        enable(scope == TRACE_DEVICE_WORK_SERIALLY ? CUPTI_ACTIVITY_KIND_KERNEL
                                                   : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) &&
        enable(CUPTI_ACTIVITY_KIND_MEMCPY) && enable(CUPTI_ACTIVITY_KIND_MEMCPY2) &&
        enable(CUPTI_ACTIVITY_KIND_MEMSET);
    if (started && scope == TRACE_EVERYTHING)
        started = enable(CUPTI_ACTIVITY_KIND_RUNTIME) && enable(CUPTI_ACTIVITY_KIND_DRIVER);
    // A replay saves and restores managed memory, which would show as the program's migration.
    cupti.awaits_managed_memory = started && scope == TRACE_EVERYTHING && !counters_are_open();
    if (cupti.awaits_managed_memory && managed_exists()) follow_earlier_managed_memory();
    if (started) return NULL;
    stop();
    return "CUPTI refused to trace this device";
}

const TraceSource trace_from_cupti = {start, flush, stop};
