// A record of what happened, in one shape for both devices. There is one recorder in a process,
// because CUPTI and NVTX call back without a context.
#pragma once

#include "base/alloc.h"
#include "base/str.h"
#include "protocol/activity.h"
#include "protocol/profile.h"

typedef struct {
    TraceKind kind;
    uint32_t thread;      // the host thread; for device work, the one that issued it
    uint32_t stream;      // for device work
    uint32_t correlation; // shared by device work and the call that issued it; 0 for none
    bool in_graph;        // the work is a node of a graph
    uint64_t start, end;  // nanoseconds on trace_now's clock
    uint64_t issued;      // when the host asked for device work; 0 if unknown
    const char *name;     // a kernel's is mangled; a copy's is its direction
    union {
        struct {
            uint32_t grid[3], block[3];
        } kernel;
        struct {
            uint64_t bytes;
            HostMemory host_memory;
        } transfer;
        uint32_t color; // of a range or mark, as ARGB; 0 for none
    };
} TraceEvent;

// A million launches with their calls, in about 200 MB.
enum { TRACE_MAX_EVENTS = 3 << 20 };

// Equal names are one pointer, which lasts until trace_stop.
typedef struct {
    Vec(TraceEvent) events;
    size_t dropped; // events that there was no room for
} Trace;

typedef enum {
    TRACE_EVERYTHING,
    TRACE_DEVICE_WORK,
    // A GPU then runs one kernel at a time, but runs it without the instrumentation that otherwise
    // costs each block a little.
    TRACE_DEVICE_WORK_SERIALLY,
} TraceScope;

// Returns NULL, or a literal that says why device work cannot be traced. NVTX is recorded either
// way, and trace_stop is due either way.
const char *trace_start(TraceScope scope);
// Moves out the events since the last call, by start time. Wait for the device first. The caller
// frees `events`.
Trace trace_take(void);
// Harmless when not started.
void trace_stop(void);

uint64_t trace_now(void);
static inline bool trace_is_device_work(const TraceEvent *event) {
    return trace_kind_is_work(event->kind);
}
// The seconds for which at least one piece of device work was running.
double trace_busy_seconds(const Trace *trace);
// Whether two pieces of device work ever ran at once.
bool trace_has_overlap(const Trace *trace);

// Attaches the events to the running job, with their times counted from `origin`.
void trace_send(const Trace *trace, uint64_t origin);

// For the sources of events, on any thread. The name is copied.
void trace_add(TraceEvent event);
void trace_add_dropped(size_t count);

// Where device work comes from.
typedef struct {
    const char *(*start)(TraceScope scope); // as trace_start; `stop` is not called after a failure
    void (*flush)(void);                    // NULL when nothing is held back
    void (*stop)(void);
} TraceSource;

extern const TraceSource trace_from_cupti, trace_from_executor;
// Adds migration to a GPU's running trace of everything. Harmless at other times, on any thread.
void trace_cupti_follow_migration(void);

// CUPTI allows one subscriber, which is the trace. This turns one of its callbacks on, or off with
// NULL; all go to the function given last. False unless a GPU is being traced.
typedef void TraceCallback(unsigned domain, unsigned id, const void *data);
bool trace_cupti_watch(unsigned domain, unsigned id, TraceCallback *callback);
// The number that a GPU's trace has for a CUstream of a CUcontext.
uint32_t trace_cupti_stream(void *context, void *stream);
