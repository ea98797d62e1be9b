// Streams put work in order, or into a graph while they are being captured.
#pragma once

#include "cpu/runtime/graph.h"
#include "cpu/runtime/task.h"

typedef struct CUstream_st {
    unsigned flags;
    int priority;
    unsigned long long id;
    cudaStreamAttrValue access_window, sync_policy; // kept for the asking, with no effect
    Task *last;
    Order order; // of all its work so far
    bool listed_as_busy, destroyed;
    struct Capture *capture;
    NodeList frontier; // the nodes that the next captured work will follow
} Stream;

// Also knows the default streams.
cudaError_t stream_find(cudaStream_t handle, Stream **stream);
// The same for a call that adds work or waits, which a capture elsewhere can forbid.
cudaError_t stream_use(cudaStream_t handle, Stream **stream);
bool stream_is_legacy(const Stream *stream);

// Queues or captures `work`.
cudaError_t stream_submit(Stream *stream, Work *work);
// Queues `work`, or a marker if it is NULL, to follow `earlier` too. Both may be NULL.
void stream_enqueue(Stream *stream, Work *work, Task *earlier);
// Whether work queued now would start at once.
bool stream_is_idle(Stream *stream);

typedef struct {
    bool drains;     // it waits for the stream first, which must otherwise be idle
    bool host_waits; // the API promises that it is done on return, so a program may count on that
} Promptness;

// Does `work` on this thread, as the stream's next.
cudaError_t stream_run_now(Stream *stream, const Work *work, Promptness how);
cudaError_t stream_wait(Stream *stream);
cudaError_t stream_wait_for_all(void);
void stream_destroy_all(void);
