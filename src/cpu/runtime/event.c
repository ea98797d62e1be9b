// An event is the marker task of its latest record or, if that was captured, a place in a graph.
#include "cpu/runtime/event.h"

#include "cpu/runtime/capture.h"
#include "cpu/runtime/registry.h"

typedef struct CUevent_st {
    unsigned flags;
    Task *marker;
    unsigned long long capture_id; // 0 unless the latest record was captured
    NodeList frontier;
} Event;

static Registry events;

static cudaError_t find(cudaEvent_t handle, Event **event) {
    *event = registry_get(&events, handle);
    REQUIRE(*event, cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

// For what needs a point in time, which a captured event is not.
static cudaError_t find_uncaptured(cudaEvent_t handle, Event **event) {
    TRY(find(handle, event));
    if (!(*event)->capture_id) return cudaSuccess;
    Capture *capture = capture_with_id((*event)->capture_id);
    REQUIRE_VALUE(capture);
    return capture_invalidate(capture, cudaErrorCapturedEvent);
}

static void forget_record(Event *event) {
    task_release(&event->marker);
    vec_free(&event->frontier);
    event->capture_id = 0;
}

static void record(Event *event, Stream *stream) {
    forget_record(event);
    if (stream->capture) {
        event->capture_id = capture_id(stream->capture);
        node_list_merge(&event->frontier, stream->frontier.items, stream->frontier.len);
    } else {
        stream_enqueue(stream, NULL, NULL);
        task_store(&event->marker, stream->last);
    }
}

static void destroy(Event *event) {
    forget_record(event);
    free(event);
}

void event_destroy_all(void) {
    for (Event *event; (event = registry_take_any(&events));)
        destroy(event);
}

cudaError_t work_for_event(enum cudaGraphNodeType type, cudaEvent_t handle, Work **work) {
    REQUIRE_VALUE(registry_get(&events, handle));
    *work = work_new((Work){.type = type, .event = handle});
    return cudaSuccess;
}

cudaError_t event_enqueue(Stream *stream, const Work *work) {
    Event *event;
    TRY(find(work->event, &event));
    if (work->type == cudaGraphNodeTypeEventRecord)
        record(event, stream);
    else
        stream_enqueue(stream, NULL, event->marker);
    return cudaSuccess;
}

// An external record or wait becomes a node of its own, where others become edges.
static cudaError_t capture_as_node(enum cudaGraphNodeType type, Event *event, Stream *stream) {
    SCOPED_WORK(work);
    REQUIRE(stream->capture, cudaErrorIllegalState);
    TRY(work_for_event(type, event, &work));
    return capture_add(stream, work);
}

// ---- The API

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *handle, unsigned flags) {
    ENTER();
    unsigned known = cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess;
    REQUIRE_VALUE(handle && !(flags & ~known));
    REQUIRE_VALUE(!(flags & cudaEventInterprocess) || flags & cudaEventDisableTiming);
    Event *event = alloc_zeroed(sizeof *event);
    event->flags = flags;
    registry_put(&events, event, event);
    *handle = event;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *handle) {
    TRACED();
    return cudaEventCreateWithFlags(handle, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
    ENTER();
    Event *event = registry_take(&events, handle);
    REQUIRE(event, cudaErrorInvalidResourceHandle);
    destroy(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t stream_handle,
                                     unsigned flags) {
    ENTER();
    Event *event;
    Stream *stream;
    REQUIRE_VALUE(!(flags & ~cudaEventRecordExternal));
    TRY(find(handle, &event));
    TRY(stream_use(stream_handle, &stream));
    if (flags) return capture_as_node(cudaGraphNodeTypeEventRecord, event, stream);
    record(event, stream);
    return task_wait_for_room();
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream) {
    TRACED();
    return cudaEventRecordWithFlags(handle, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t handle, unsigned flags) {
    ENTER();
    Event *event;
    Stream *stream;
    REQUIRE_VALUE(!(flags & ~cudaEventWaitExternal));
    TRY(find(handle, &event));
    TRY(stream_use(stream_handle, &stream));
    if (flags) return capture_as_node(cudaGraphNodeTypeWaitEvent, event, stream);
    if (event->capture_id) return capture_join(stream, event->capture_id, &event->frontier);
    if (!event->marker) return cudaSuccess;
    if (stream->capture)
        return capture_invalidate(stream->capture, cudaErrorStreamCaptureIsolation);
    stream_enqueue(stream, NULL, event->marker);
    return task_wait_for_room();
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
    ENTER();
    Event *event;
    TRY(find_uncaptured(handle, &event));
    TRY(capture_forbid_unsafe_call());
    return task_poll(event->marker);
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
    ENTER();
    Event *event;
    TRY(find_uncaptured(handle, &event));
    TRY(capture_forbid_unsafe_call());
    return task_wait(event->marker);
}

static cudaError_t find_timed(cudaEvent_t handle, const Task **marker) {
    Event *event;
    TRY(find_uncaptured(handle, &event));
    *marker = event->marker;
    REQUIRE(*marker && !(event->flags & cudaEventDisableTiming), cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    ENTER();
    const Task *first, *second;
    REQUIRE_VALUE(milliseconds);
    TRY(find_timed(start, &first));
    TRY(find_timed(end, &second));
    if (!first->done || !second->done) return cudaErrorNotReady;
    hazard_host_waited(order_union(first->order, second->order));
    *milliseconds = (float)((second->finish_time - first->finish_time) * 1e3);
    return cudaSuccess;
}
