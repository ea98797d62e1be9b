// A stream is only its newest task: the order itself is kept by the tasks.
//
// The legacy default stream follows every blocking stream, and they follow it. To find those
// quickly, the streams that may have unfinished work are listed, and the list is what keeps a
// destroyed stream until its work is done.
#include "cpu/runtime/stream.h"

#include "cpu/runtime/capture.h"
#include "cpu/runtime/registry.h"

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

static Registry streams;
static Stream legacy = {.id = 1};
static unsigned long long last_id = 1;
static Vec(Stream *) busy;
static Order of_blocking_streams, of_all_streams;
static pthread_key_t per_thread_key;
static pthread_once_t per_thread_once = PTHREAD_ONCE_INIT;

static int clamp_priority(int priority) {
    if (priority > LEAST_PRIORITY) return LEAST_PRIORITY;
    return priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
}

static Stream *create(unsigned flags, int priority) {
    Stream *stream = alloc_zeroed(sizeof *stream);
    *stream = (Stream){.flags = flags, .priority = clamp_priority(priority), .id = ++last_id};
    hazard_expect_overlap();
    return stream;
}

static void destroy(Stream *stream) {
    capture_forget(stream);
    stream->destroyed = true;
    if (!stream->listed_as_busy) free(stream);
}

static void destroy_at_thread_exit(void *stream) {
    LOCK();
    destroy(stream);
}

static void create_per_thread_key(void) {
    if (pthread_key_create(&per_thread_key, destroy_at_thread_exit) != 0) abort();
}

static Stream *per_thread_stream(void) {
    pthread_once(&per_thread_once, create_per_thread_key);
    Stream *stream = pthread_getspecific(per_thread_key);
    if (!stream) {
        stream = create(cudaStreamDefault, LEAST_PRIORITY);
        pthread_setspecific(per_thread_key, stream);
    }
    return stream;
}

cudaError_t stream_find(cudaStream_t handle, Stream **stream) {
    if (!handle) handle = caller.per_thread_default ? cudaStreamPerThread : cudaStreamLegacy;
    *stream = handle == cudaStreamLegacy      ? &legacy
              : handle == cudaStreamPerThread ? per_thread_stream()
                                              : registry_get(&streams, handle);
    REQUIRE(*stream, cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

cudaError_t stream_use(cudaStream_t handle, Stream **stream) {
    TRY(stream_find(handle, stream));
    return capture_check_use(*stream);
}

bool stream_is_legacy(const Stream *stream) {
    return stream == &legacy;
}

static void unlist_idle_streams(void) {
    size_t kept = 0;
    vec_each (slot, &busy) {
        Stream *stream = *slot;
        if (task_pending(stream->last)) {
            busy.items[kept++] = stream;
            continue;
        }
        task_release(&stream->last);
        stream->listed_as_busy = false;
        if (stream->destroyed) free(stream);
    }
    busy.len = kept;
}

// A NULL `later` stands for the whole device.
static bool follows(const Stream *later, const Stream *earlier) {
    if (!later || later == earlier) return true;
    if (later != &legacy && earlier != &legacy) return false;
    return !((later->flags | earlier->flags) & cudaStreamNonBlocking);
}

// What the stream's next work comes after, whether or not that is done by now.
static Order order_before(const Stream *stream) {
    if (!stream) return of_all_streams;
    if (stream->flags & cudaStreamNonBlocking) return stream->order;
    return order_union(stream->order, stream == &legacy ? of_blocking_streams : legacy.order);
}

static void advance(Stream *stream, Order order) {
    stream->order = order;
    of_all_streams = order_union(of_all_streams, order);
    if (stream != &legacy && !(stream->flags & cudaStreamNonBlocking))
        of_blocking_streams = order_union(of_blocking_streams, order);
}

static Task *start_task(const Stream *stream, Work *work, Task *earlier, Order order) {
    unlist_idle_streams();
    Task *task = task_new(work);
    task->order = order;
    task->origin = trace_origin(stream ? stream->id : 0);
    vec_each (other, &busy)
        if (follows(stream, *other)) task_follow(task, (*other)->last);
    task_follow(task, earlier);
    task_start(task);
    return task;
}

void stream_enqueue(Stream *stream, Work *work, Task *earlier) {
    Order order = order_before(stream);
    if (earlier) order = order_union(order, earlier->order);
    if (work) order = hazard_issue(work, order, false);
    advance(stream, order);
    SCOPED_TASK(task) = start_task(stream, work, earlier, order);
    task_store(&stream->last, task);
    if (!stream->listed_as_busy) vec_push(&busy, stream);
    stream->listed_as_busy = true;
}

cudaError_t stream_submit(Stream *stream, Work *work) {
    if (stream->capture) return capture_add(stream, work);
    stream_enqueue(stream, work, NULL);
    return task_wait_for_room();
}

// One of the unfinished tasks that the stream's next would follow, or NULL.
static Task *find_obstacle(const Stream *stream) {
    vec_each (other, &busy)
        if (follows(stream, *other) && task_pending((*other)->last)) return (*other)->last;
    return NULL;
}

bool stream_is_idle(Stream *stream) {
    return !find_obstacle(stream);
}

cudaError_t stream_run_now(Stream *stream, const Work *work, Promptness how) {
    uint64_t id = stream->id;
    Order order = hazard_issue(work, order_before(stream), how.host_waits);
    advance(stream, order);
    if (how.drains) {
        SCOPED_TASK(marker) = start_task(stream, NULL, NULL, (Order){0});
        TRY(task_wait(marker));
    }
    TRY(hazard_run(work, trace_origin(id), order));
    if (how.host_waits) hazard_host_waited(order);
    return cudaSuccess;
}

cudaError_t stream_wait(Stream *stream) {
    SCOPED_TASK(marker) = start_task(stream, NULL, NULL, order_before(stream));
    return task_wait(marker);
}

cudaError_t stream_wait_for_all(void) {
    return stream_wait(NULL);
}

void stream_destroy_all(void) {
    for (Stream *stream; (stream = registry_take_any(&streams));)
        destroy(stream);
}

// ---- The API

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *handle, unsigned flags, int priority) {
    ENTER();
    REQUIRE_VALUE(handle && !(flags & ~cudaStreamNonBlocking));
    Stream *stream = create(flags, priority);
    registry_put(&streams, stream, stream);
    *handle = stream;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *handle, unsigned flags) {
    TRACED();
    return cudaStreamCreateWithPriority(handle, flags, LEAST_PRIORITY);
}

cudaError_t cudaStreamCreate(cudaStream_t *handle) {
    TRACED();
    return cudaStreamCreateWithFlags(handle, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
    ENTER();
    Stream *stream = registry_take(&streams, handle);
    REQUIRE(stream, cudaErrorInvalidResourceHandle);
    destroy(stream);
    return cudaSuccess;
}

static cudaError_t use_to_wait(cudaStream_t handle, Stream **stream) {
    TRY(stream_use(handle, stream));
    TRY(capture_forbid_in(*stream));
    return capture_forbid_unsafe_call();
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
    ENTER();
    Stream *stream;
    TRY(use_to_wait(handle, &stream));
    return stream_wait(stream);
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
    ENTER();
    Stream *stream;
    TRY(use_to_wait(handle, &stream));
    // A blocking stream that has nothing queued is done, even while the legacy stream works.
    const Task *obstacle = stream == &legacy ? find_obstacle(stream) : stream->last;
    if (!task_pending(obstacle))
        hazard_host_waited(stream == &legacy ? order_before(stream) : stream->order);
    return task_poll(obstacle);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void *data) {
    ENTER();
    Stream *stream;
    SCOPED_WORK(work);
    TRY(stream_use(handle, &stream));
    TRY(work_for_host(&(struct cudaHostNodeParams){function, data}, &work));
    return stream_submit(stream, work);
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void *data,
                                  unsigned flags) {
    ENTER();
    Stream *stream;
    SCOPED_WORK(work);
    REQUIRE_VALUE(flags == 0);
    TRY(stream_use(handle, &stream));
    TRY(capture_forbid_in(stream));
    TRY(work_for_callback(callback, handle, data, &work));
    return stream_submit(stream, work);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    ENTER();
    if (least) *least = LEAST_PRIORITY;
    if (greatest) *greatest = GREATEST_PRIORITY;
    return cudaSuccess;
}

// Copies the stream, for a function that writes some of it to `result`.
static cudaError_t inspect(cudaStream_t handle, const void *result, Stream *copy) {
    ENTER();
    Stream *stream;
    REQUIRE_VALUE(result);
    TRY(stream_find(handle, &stream));
    *copy = *stream;
    return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int *priority) {
    Stream stream;
    TRY(inspect(handle, priority, &stream));
    *priority = stream.priority;
    return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned *flags) {
    Stream stream;
    TRY(inspect(handle, flags, &stream));
    *flags = stream.flags;
    return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t handle, unsigned long long *id) {
    Stream stream;
    TRY(inspect(handle, id, &stream));
    *id = stream.id;
    return cudaSuccess;
}

cudaError_t cudaStreamGetDevice(cudaStream_t handle, int *device) {
    Stream stream;
    TRY(inspect(handle, device, &stream));
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaStreamGetAttribute(cudaStream_t handle, cudaStreamAttrID attribute,
                                   cudaStreamAttrValue *value) {
    Stream stream;
    TRY(inspect(handle, value, &stream));
    switch (attribute) {
    case cudaStreamAttributeAccessPolicyWindow: *value = stream.access_window; break;
    case cudaStreamAttributeSynchronizationPolicy: *value = stream.sync_policy; break;
    case cudaStreamAttributePriority: value->priority = stream.priority; break;
    default: return call_fail(cudaErrorInvalidValue);
    }
    return cudaSuccess;
}

cudaError_t cudaStreamSetAttribute(cudaStream_t handle, cudaStreamAttrID attribute,
                                   const cudaStreamAttrValue *value) {
    ENTER();
    Stream *stream;
    REQUIRE_VALUE(value);
    TRY(stream_find(handle, &stream));
    switch (attribute) {
    case cudaStreamAttributeAccessPolicyWindow: stream->access_window = *value; break;
    case cudaStreamAttributeSynchronizationPolicy: stream->sync_policy = *value; break;
    case cudaStreamAttributePriority: stream->priority = clamp_priority(value->priority); break;
    default: return call_fail(cudaErrorInvalidValue);
    }
    return cudaSuccess;
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t to_handle, cudaStream_t from_handle) {
    ENTER();
    Stream *to, *from;
    TRY(stream_find(to_handle, &to));
    TRY(stream_find(from_handle, &from));
    to->access_window = from->access_window;
    to->sync_policy = from->sync_policy;
    to->priority = from->priority;
    return cudaSuccess;
}
