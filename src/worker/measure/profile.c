// The instrument behind %profile: one traced run, summed into rows here so that the reply stays
// small however long the trace is. The events themselves are attached to the job, for the timeline.
#include "base/arena.h"
#include "base/map.h"
#include "base/statistics.h"
#include "base/utf8.h"
#include "protocol/spelling.h"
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
    double total, device_seconds;
    uint64_t bytes;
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
} ProfileRun;

static ProfileRun current;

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
        row->bytes += event->transfer.bytes;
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

static Str shown_name(const TraceEvent *event, Arena *arena) {
    Buf name = {0};
    if (event->kind == TRACE_KERNEL)
        kernel_spell(&name, str_from(event->name));
    else
        utf8_repair(&name, str_from(event->name));
    Str kept = arena_str(arena, buf_str(&name));
    buf_free(&name);
    return kept;
}

// `counted` leads from a symbol to its item of the profile's list.
static void add_row(Profile *profile, const Row *sum, const Map *counted, Arena *arena) {
    const TraceEvent *first = sum->first;
    ProfileRows *rows = first->kind == TRACE_KERNEL  ? &profile->kernels
                        : first->kind == TRACE_RANGE ? &profile->ranges
                                                     : &profile->transfers;
    if (rows->len == MAX_ROWS) {
        profile->dropped += sum->seconds.count;
        return;
    }
    ProfileRow row = {.name = shown_name(first, arena),
                      .calls = sum->seconds.count,
                      .seconds = sum->total,
                      .min = sum->seconds.min,
                      .max = sum->seconds.max};
    if (first->kind == TRACE_KERNEL) {
        const CountedKernel *counts = map_get(counted, str_from(first->name));
        row.kernel.counted = counts ? (int)(counts - profile->counted.items) : NOT_COUNTED;
        row.kernel.shapes_differ = sum->shapes_differ;
        memcpy(row.kernel.grid, first->kernel.grid, sizeof row.kernel.grid);
        memcpy(row.kernel.block, first->kernel.block, sizeof row.kernel.block);
    } else if (first->kind == TRACE_RANGE) {
        row.range.device_seconds = sum->device_seconds;
    } else {
        row.transfer.bytes = sum->bytes;
        row.transfer.host_memory = first->transfer.host_memory;
    }
    list_push(arena, rows, row);
}

static void add_rows(Profile *profile, const Trace *trace, Arena *arena) {
    Map counted = {0};
    vec_each (kernel, &profile->counted)
        map_put(&counted, kernel->symbol, kernel);
    Arena scratch = {0};
    Rows rows = sum_rows(trace, &scratch);
    vec_each (row, &rows)
        add_row(profile, *row, &counted, arena);
    vec_free(&rows);
    arena_free(&scratch);
    map_free(&counted);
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

static void finish(Arena *arena, Measurement *measurement) {
    if (!current.running) return;
    end_stretch();
    Profile profile = {.wall = current.wall,
                       .busy = trace_busy_seconds(&current.trace),
                       .is_narrowed = current.narrowed,
                       .obstacle = str_from(current.obstacle ? current.obstacle : ""),
                       .dropped = current.trace.dropped,
                       .event_count = current.trace.events.len,
                       .thread = (uint32_t)gettid()};
    counters_close(arena, &profile);
    add_rows(&profile, &current.trace, arena);
    trace_send(&current.trace, current.origin);
    vec_free(&current.trace.events);
    current.running = false;
    trace_stop();
    *measurement = (Measurement){INSTRUMENT_PROFILE, .profile = profile};
}

static void measure(const MeasureRequest *request, const Subject *subject, Arena *arena,
                    Measurement *measurement) {
    counters_open(&request->profile);
    current = (ProfileRun){.running = true, .obstacle = trace_start(TRACE_EVERYTHING)};
    begin_stretch();
    subject->run(1);
    device_wait();
    finish(arena, measurement);
}

const Instrument instrument_profile = {measure, finish};
