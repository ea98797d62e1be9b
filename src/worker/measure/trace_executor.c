// Device work on the CPU executor, which reports each piece as it ends.
#include "cpu/hooks.h"
#include "worker/measure/device.h"
#include "worker/measure/trace.h"

#include <unistd.h>

// Managed memory counts as the device's, as it does in a GPU's trace.
static HostMemory host_memory(CpuMemory memory) {
    return memory == CPU_MEMORY_PAGEABLE ? HOST_MEMORY_PAGEABLE
           : memory == CPU_MEMORY_PINNED ? HOST_MEMORY_PINNED
                                         : HOST_MEMORY_NONE;
}

static void describe_copy(TraceEvent *event, const CpuActivity *activity) {
    HostMemory from = host_memory(activity->from), to = host_memory(activity->to);
    event->kind = TRACE_COPY;
    event->name = from ? (to ? "host to host" : "host to device")
                       : (to ? "device to host" : "device to device");
    event->transfer.host_memory = from ? from : to;
}

static void add_activity(const CpuActivity *activity) {
    TraceEvent event = {.kind = TRACE_MEMSET,
                        .name = "memset",
                        .thread = activity->thread,
                        .stream = (uint32_t)activity->stream,
                        .in_graph = activity->in_graph,
                        .start = activity->start,
                        .end = activity->end,
                        .issued = activity->issued,
                        .transfer.bytes = activity->bytes};
    if (activity->kind == CPU_COPY) describe_copy(&event, activity);
    if (activity->kind == CPU_KERNEL) {
        event.kind = TRACE_KERNEL;
        event.name = activity->name;
        memcpy(event.kernel.grid, activity->grid, sizeof event.kernel.grid);
        memcpy(event.kernel.block, activity->block, sizeof event.kernel.block);
    }
    trace_add(event);
}

static void add_call(const char *name, uint64_t start, uint64_t end) {
    trace_add((TraceEvent){.kind = TRACE_CALL,
                           .name = name,
                           .thread = (uint32_t)gettid(),
                           .start = start,
                           .end = end});
}

static const char *start(TraceScope scope) {
    if (scope == TRACE_EVERYTHING) RUNTIME(cudacell_cpu_set_call_tracer)(add_call);
    RUNTIME(cudacell_cpu_set_tracer)(add_activity);
    return NULL;
}

static void stop(void) {
    RUNTIME(cudacell_cpu_set_tracer)(NULL);
    RUNTIME(cudacell_cpu_set_call_tracer)(NULL);
}

const TraceSource trace_from_executor = {.start = start, .stop = stop};
