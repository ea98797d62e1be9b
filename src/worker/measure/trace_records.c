#include "worker/measure/trace_records.h"

#include <stdio.h>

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

static HostMemory host_memory(uint8_t kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE: return HOST_MEMORY_PAGEABLE;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED: return HOST_MEMORY_PINNED;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC: return HOST_MEMORY_MANAGED;
    default: return HOST_MEMORY_NONE;
    }
}

static TraceEvent copy_event(const CUpti_ActivityMemcpy6 *record) {
    const char *direction = "device to device";
    HostMemory memory = HOST_MEMORY_NONE;
    switch (record->copyKind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        direction = "host to device";
        memory = host_memory(record->srcKind);
        break;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        direction = "device to host";
        memory = host_memory(record->dstKind);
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
                        .transfer = {record->value, HOST_MEMORY_MANAGED}};
}

// As the user wrote it: "cudaMemcpy_ptds_v7000" is "cudaMemcpy". The result lasts until the next.
static const char *call_name(CallNamer *name_call, CUpti_CallbackDomain domain,
                             CUpti_CallbackId id) {
    static _Thread_local char name[96];
    const char *full = NULL;
    name_call(domain, id, &full);
    if (!full) return "(unknown call)";
    full += strspn(full, "_");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(full, "_"), full);
    return name;
}

static TraceEvent call_event(const CUpti_ActivityAPI *record, CallNamer *name_call) {
    CUpti_CallbackDomain domain = record->kind == CUPTI_ACTIVITY_KIND_RUNTIME
                                      ? CUPTI_CB_DOMAIN_RUNTIME_API
                                      : CUPTI_CB_DOMAIN_DRIVER_API;
    return (TraceEvent){.kind = TRACE_CALL,
                        .name = call_name(name_call, domain, record->cbid),
                        .start = record->start,
                        .end = record->end,
                        .thread = record->threadId,
                        .correlation = record->correlationId};
}

RecordOutcome trace_read_record(const CUpti_Activity *activity, CallNamer *name_call,
                                TraceEvent *event) {
    const void *record = activity;
    switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: *event = kernel_event(record); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: *event = copy_event(record); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2: *event = peer_copy_event(record); break;
    case CUPTI_ACTIVITY_KIND_MEMSET: *event = memset_event(record); break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: *event = migration_event(record); break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: *event = call_event(record, name_call); break;
    default: return RECORD_IGNORED;
    }
    if (event->start && event->end >= event->start) return RECORD_READ;
    return trace_is_device_work(event) ? RECORD_UNTIMED : RECORD_IGNORED;
}
