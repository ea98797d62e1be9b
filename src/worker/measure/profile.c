// The instrument behind %profile: one traced run, summed into rows here so that the reply stays
// small however long the trace is. The events themselves are attached to the job, for the timeline.
//
// The reply has "wall" and "busy" in seconds, "dropped", "narrowed", the "obstacle" if device work
// could not be traced, and the lists "kernels", "transfers" and "ranges", each by falling time.
// "events" counts the attached ones, and "thread" is the one that ran the code.
#include "base/arena.h"
#include "base/map.h"
#include "base/statistics.h"
#include "worker/measure/counters.h"
#include "worker/measure/device.h"
#include "worker/measure/instruments.h"
#include "worker/measure/trace.h"

#include <cuda_profiler_api.h>
#include <unistd.h>

enum { MAX_ROWS = 10000 };

// All events of one kind and name.
typedef struct {
    const TraceEvent *first;
    Moments seconds;
    double total, bytes, device_seconds;
    bool shapes_differ;
} Row;

typedef Vec(Row *) Rows;

// Device work in the order in which each thread issued it, with the time of all that came before.
typedef struct {
    uint32_t thread;
    uint64_t issued, earlier_nanoseconds;
} Issue;

typedef Vec(Issue) Issues;

typedef struct {
    bool running;
    const char *obstacle;
    // What counts: the whole run, or each stretch from cudaProfilerStart to cudaProfilerStop.
    bool counting, narrowed;
    uint64_t origin, stretch_start;
    double wall;
    Trace trace;
} Profile;

static Profile current;

static int by_issue(const void *left, const void *right) {
    const Issue *a = left, *b = right;
    if (a->thread != b->thread) return a->thread < b->thread ? -1 : 1;
    return (a->issued > b->issued) - (a->issued < b->issued);
}

// Ends in an entry that is later than all others.
static Issues list_issues(const Trace *trace) {
    Issues issues = {0};
    vec_each (event, &trace->events)
        if (trace_is_device_work(event) && event->issued)
            vec_push(&issues, (Issue){event->thread, event->issued, event->end - event->start});
    vec_push(&issues, (Issue){UINT32_MAX, UINT64_MAX, 0});
    qsort(issues.items, issues.len, sizeof(Issue), by_issue);
    uint64_t total = 0;
    vec_each (issue, &issues) {
        uint64_t own = issue->earlier_nanoseconds;
        issue->earlier_nanoseconds = total;
        total += own;
    }
    return issues;
}

static uint64_t work_issued_before(const Issues *issues, uint32_t thread, uint64_t time) {
    Issue wanted = {thread, time, 0};
    size_t low = 0, high = issues->len - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (by_issue(&issues->items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return issues->items[low].earlier_nanoseconds;
}

static void add_to_row(Row *row, const TraceEvent *event, const Issues *issues) {
    double seconds = (double)(event->end - event->start) * 1e-9;
    moments_add(&row->seconds, seconds);
    row->total += seconds;
    if (event->kind == TRACE_KERNEL) {
        row->shapes_differ |=
            memcmp(&event->kernel, &row->first->kernel, sizeof event->kernel) != 0;
    } else if (event->kind == TRACE_RANGE) {
        uint64_t inside = work_issued_before(issues, event->thread, event->end) -
                          work_issued_before(issues, event->thread, event->start);
        row->device_seconds += (double)inside * 1e-9;
    } else {
        row->bytes += (double)event->transfer.bytes;
    }
}

static int by_falling_total(const void *left, const void *right) {
    const Row *a = *(Row *const *)left, *b = *(Row *const *)right;
    return (a->total < b->total) - (a->total > b->total);
}

static Rows sum_rows(const Trace *trace, Arena *arena) {
    Issues issues = list_issues(trace);
    Rows rows = {0};
    Map by_key = {0};
    vec_each (event, &trace->events) {
        if (event->kind == TRACE_CALL || event->kind == TRACE_MARK) continue;
        const uintptr_t parts[] = {
            event->kind, (uintptr_t)event->name,
            event->kind == TRACE_COPY ? (uintptr_t)event->transfer.host_memory : 0};
        Str key = {(const char *)parts, sizeof parts};
        Row *row = map_get(&by_key, key);
        if (!row) {
            row = arena_alloc(arena, sizeof *row);
            row->first = event;
            map_put(&by_key, arena_str(arena, key), row);
            vec_push(&rows, row);
        }
        add_to_row(row, event, &issues);
    }
    if (rows.len) qsort((void *)rows.items, rows.len, sizeof(Row *), by_falling_total);
    map_free(&by_key);
    vec_free(&issues);
    return rows;
}

static json_t *dimensions(const Row *row, const uint32_t sizes[3]) {
    if (row->shapes_differ) return json_null();
    return json_pack("[III]", (json_int_t)sizes[0], (json_int_t)sizes[1], (json_int_t)sizes[2]);
}

// Returns the list that the row belongs to.
static const char *describe_row(const Row *row, json_t *object) {
    const TraceEvent *first = row->first;
    json_object_update_new(object,
                           json_pack("{so sI sf sf sf}", "name", json_text(str_from(first->name)),
                                     "calls", (json_int_t)row->seconds.count, "time", row->total,
                                     "min", row->seconds.min, "max", row->seconds.max));
    if (first->kind == TRACE_KERNEL) {
        json_object_set_new(object, "grid", dimensions(row, first->kernel.grid));
        json_object_set_new(object, "block", dimensions(row, first->kernel.block));
        return "kernels";
    }
    if (first->kind == TRACE_RANGE) {
        json_object_set_new(object, "device_time",
                            current.obstacle ? json_null() : json_real(row->device_seconds));
        return "ranges";
    }
    json_object_update_new(object, json_pack("{sI ss?}", "bytes", (json_int_t)row->bytes,
                                             "host_memory", first->transfer.host_memory));
    return "transfers";
}

static json_t *summarize(const Trace *trace, double wall) {
    json_t *reply = json_pack("{sf sf sI ss* s[] s[] s[]}", "wall", wall, "busy",
                              trace_busy_seconds(trace), "dropped", (json_int_t)trace->dropped,
                              "obstacle", current.obstacle, "kernels", "transfers", "ranges");
    Arena arena = {0};
    Rows rows = sum_rows(trace, &arena);
    json_int_t omitted = 0;
    vec_each (row, &rows) {
        json_t *object = json_object();
        json_t *list = json_object_get(reply, describe_row(*row, object));
        if (json_array_size(list) < MAX_ROWS)
            json_array_append(list, object);
        else
            omitted += (json_int_t)(*row)->seconds.count;
        json_decref(object);
    }
    json_object_set_new(reply, "dropped", json_integer((json_int_t)trace->dropped + omitted));
    vec_free(&rows);
    arena_free(&arena);
    return reply;
}

static void begin_stretch(void) {
    device_wait();
    Trace before = trace_take();
    vec_free(&before.events);
    current.counting = true;
    counters_resume();
    current.stretch_start = trace_now();
}

// Stretches are joined end to end, so the timeline has no gap where nothing was recorded.
static void move_back(Trace *stretch, uint64_t nanoseconds) {
    vec_each (event, &stretch->events) {
        event->start -= nanoseconds;
        event->end -= nanoseconds;
        if (event->issued) event->issued -= nanoseconds;
    }
}

static void end_stretch(void) {
    if (!current.counting) return;
    if (!current.origin) current.origin = current.stretch_start;
    uint64_t skipped = current.stretch_start - current.origin - (uint64_t)(current.wall * 1e9);
    current.counting = false;
    current.wall += (double)(trace_now() - current.stretch_start) * 1e-9;
    counters_pause();
    Trace stretch = trace_take();
    current.wall -= (double)counters_cut_replays(&stretch) * 1e-9;
    move_back(&stretch, skipped);
    current.trace.dropped += stretch.dropped;
    if (!current.trace.events.items) {
        current.trace.events = stretch.events;
        return;
    }
    vec_each (event, &stretch.events) {
        if (current.trace.events.len < TRACE_MAX_EVENTS)
            vec_push(&current.trace.events, *event);
        else
            current.trace.dropped++;
    }
    vec_free(&stretch.events);
}

cudaError_t profile_start(void) {
    if (current.running && !(current.narrowed && current.counting)) begin_stretch();
    current.narrowed = true;
    return RUNTIME(cudaProfilerStart)();
}

cudaError_t profile_stop(void) {
    if (current.running) {
        device_wait();
        end_stretch();
    }
    current.narrowed = true;
    return RUNTIME(cudaProfilerStop)();
}

static json_t *finish(void) {
    if (!current.running) return NULL;
    end_stretch();
    json_t *reply = summarize(&current.trace, current.wall);
    json_object_set_new(reply, "narrowed", json_boolean(current.narrowed));
    json_object_set_new(reply, "events", json_integer((json_int_t)current.trace.events.len));
    json_object_set_new(reply, "thread", json_integer(gettid()));
    trace_send(&current.trace, current.origin);
    vec_free(&current.trace.events);
    counters_close(reply);
    current.running = false;
    trace_stop();
    return reply;
}

static void conclude(Arena *arena, Measurement *measurement) {
    json_t *reply = finish();
    if (reply)
        *measurement = (Measurement){INSTRUMENT_PROFILE, .profile = interim_dump(arena, reply)};
}

static void measure(const MeasureRequest *asked, const Subject *subject, Arena *arena,
                    Measurement *measurement) {
    json_t *request = interim_load(asked->profile);
    counters_open(request);
    current = (Profile){.running = true, .obstacle = trace_start(TRACE_EVERYTHING)};
    begin_stretch();
    subject->run(1);
    device_wait();
    conclude(arena, measurement);
    json_decref(request);
}

const Instrument instrument_profile = {measure, conclude};
