// The advice that follows from time alone. Each rule speaks only when its fault costs a fair share
// of the run, so a sound program hears nothing.
#include "analysis/format.h"
#include "analysis/timeline.h"
#include "base/utf8.h"

#include <math.h>

// Times are in nanoseconds.
enum {
    LEAST_PAGEABLE_BYTES = 1 << 20,
    SHORTEST_PAUSE = 100000, // anything shorter may be the cost of a launch or a synchronisation
    LEAST_IDLE = 1000000,
    LEAST_LAUNCHES = 100,
    SHORT_ON_GPU = 10000,
    SHORT_ON_CPU = 50000, // what the executor ends in this time, a GPU ends within a launch
    LAUNCH_GAP = 20000,   // the most of a gap before a kernel that is put down to launching it
    SHOWN_NAME = 60,
};
static const double PAGEABLE_SHARE = 0.1, IDLE_SHARE = 0.2, LAUNCH_SHARE = 0.4, NEARLY_ALL = 0.95;

// A time between two pieces of device work in which the host had not yet asked for the second.
typedef struct {
    uint64_t start, end, earlier; // the last is the length of all pauses before it
} Pause;

typedef struct {
    const Timeline *timeline;
    Vec(Pause) pauses;
    uint64_t paused, host_worked; // all pauses, and their part outside CUDA calls
    Arena *arena;
    StrList sentences;
} Review;

static void say(Review *review, Buf *sentence) {
    list_push(review->arena, &review->sentences, arena_str(review->arena, buf_str(sentence)));
    buf_free(sentence);
}

static Short duration(uint64_t nanoseconds) {
    return format_seconds((double)nanoseconds * 1e-9);
}

// "4.2 ms (31% of the wall time)"
static void add_cost(Buf *out, const Timeline *timeline, uint64_t nanoseconds) {
    buf_printf(out, "%s%s (%s of the wall time)", duration(nanoseconds).text,
               timeline->on_gpu ? "" : " of CPU time",
               format_percent(fmin(1, (double)nanoseconds / (double)timeline->length)).text);
}

static void add_name(Buf *out, const Timeline *timeline, size_t index) {
    utf8_shorten(out, str_from(timeline->names.items[index]), SHOWN_NAME);
}

static bool is_share(uint64_t part, double share, uint64_t whole) {
    return (double)part >= share * (double)whole;
}

static void review_pageable_copies(Review *review) {
    const Timeline *timeline = review->timeline;
    uint64_t bytes = 0, time = 0;
    double count = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (event->kind != TRACE_COPY || !event->pageable ||
            strcmp(timeline_name(timeline, event), "host to host") == 0)
            continue;
        count++;
        bytes += event->bytes;
        time += event->end - event->start;
    }
    if (bytes < LEAST_PAGEABLE_BYTES || !is_share(time, PAGEABLE_SHARE, timeline->length)) return;
    Buf text = {0};
    buf_printf(&text, "%s cop%s of %s used pageable host memory and took ",
               format_count(count).text, count == 1 ? "y" : "ies",
               format_si((double)bytes, count == 1 ? "B" : "B in all").text);
    add_cost(&text, timeline, time);
    if (timeline->on_gpu)
        buf_printf(&text, ", at %s", format_si((double)bytes / (double)time * 1e9, "B/s").text);
    buf_puts(&text, ". A GPU copies pinned memory (cudaMallocHost) faster, and can run kernels "
                    "meanwhile.");
    say(review, &text);
}

// Set-up before the first work and checking after the last have nothing to overlap with.
static void find_pauses(Review *review) {
    const Timeline *timeline = review->timeline;
    uint64_t reached = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        // Migration is asked for by no call, and is no sign that the host has come back.
        if (!trace_kind_is_work(event->kind) || event->kind == TRACE_MIGRATION) continue;
        uint64_t asked = event->issued < event->start ? event->issued : event->start;
        if (reached && asked >= reached + SHORTEST_PAUSE) {
            vec_push(&review->pauses, (Pause){reached, asked, review->paused});
            review->paused += asked - reached;
        }
        if (event->end > reached) reached = event->end;
    }
}

static uint64_t paused_before(const Review *review, uint64_t time) {
    size_t low = 0, high = review->pauses.len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (review->pauses.items[middle].end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == review->pauses.len) return review->paused;
    const Pause *pause = &review->pauses.items[low];
    return pause->earlier + (time > pause->start ? time - pause->start : 0);
}

static uint64_t paused_between(const Review *review, uint64_t start, uint64_t end) {
    return paused_before(review, end) - paused_before(review, start);
}

// The part of the pauses that some thread spent inside CUDA, and so not on its own work.
static uint64_t paused_in_calls(const Review *review) {
    uint64_t total = 0, reached = 0;
    for (size_t i = 0; i < review->timeline->count; i++) {
        const Activity *call = &review->timeline->events[i];
        if (call->kind != TRACE_CALL || call->end <= reached) continue;
        total += paused_between(review, call->start > reached ? call->start : reached, call->end);
        reached = call->end;
    }
    return total;
}

// The narrowest range that holds most of `idle`, as the index of its name; or -1.
static ptrdiff_t range_to_blame(const Review *review, uint64_t idle) {
    const Timeline *timeline = review->timeline;
    struct {
        uint64_t time, paused;
    } *sums = alloc_zeroed(timeline->names.len * sizeof *sums);
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *range = &timeline->events[i];
        if (range->kind != TRACE_RANGE) continue;
        sums[range->name].time += range->end - range->start;
        sums[range->name].paused += paused_between(review, range->start, range->end);
    }
    ptrdiff_t best = -1;
    for (size_t i = 0; i < timeline->names.len; i++)
        if (sums[i].paused > idle / 2 && (best < 0 || sums[i].time < sums[best].time))
            best = (ptrdiff_t)i;
    free(sums);
    return best;
}

static void review_idle_device(Review *review) {
    const Timeline *timeline = review->timeline;
    uint64_t idle = review->host_worked;
    if (idle < LEAST_IDLE || !is_share(idle, IDLE_SHARE, timeline->length)) return;
    Buf text = {0};
    buf_printf(&text, "The %s sat idle while the host worked, for ",
               timeline->on_gpu ? "GPU" : "executor");
    add_cost(&text, timeline, idle);
    double count = (double)review->pauses.len;
    buf_printf(&text, " in %s gap%s", format_count(count).text, format_plural(count));
    ptrdiff_t range = range_to_blame(review, idle);
    if (range >= 0) {
        buf_puts(&text, ", mostly in the range \"");
        add_name(&text, timeline, (size_t)range);
        buf_putc(&text, '"');
    }
    buf_puts(&text, ". Launch the next work before the host's part begins, so that they overlap.");
    say(review, &text);
}

// Short kernels that were launched one by one.
typedef struct {
    uint64_t count, running, gaps;
    uint64_t other_work;
    size_t commonest; // a name's index
} ShortKernels;

typedef struct {
    size_t brief, all;
} Launches;

static bool is_plain_launch(const Activity *event) {
    return event->kind == TRACE_KERNEL && !event->in_graph;
}

// By the index of their name. The caller frees them.
static Launches *count_launches(const Timeline *timeline, uint64_t limit) {
    Launches *launches = alloc_zeroed((timeline->names.len + 1) * sizeof *launches);
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (!is_plain_launch(event)) continue;
        launches[event->name].all++;
        launches[event->name].brief += event->end - event->start < limit;
    }
    return launches;
}

static ShortKernels find_short_kernels(const Timeline *timeline) {
    ShortKernels found = {0};
    uint64_t reached = 0, limit = timeline->on_gpu ? SHORT_ON_GPU : SHORT_ON_CPU;
    Launches *launches = count_launches(timeline, limit);
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (!trace_kind_is_work(event->kind)) continue;
        const Launches *own = &launches[event->name];
        uint64_t time = event->end - event->start;
        uint64_t gap = event->start > reached ? event->start - reached : 0;
        // On the CPU, a rare long run of a short kernel is the scheduler's doing.
        bool preempted = !timeline->on_gpu && is_share(own->brief, NEARLY_ALL, own->all);
        if (is_plain_launch(event) && time < limit) {
            found.count++;
            found.running += time;
            found.gaps += !timeline->on_gpu || gap > LAUNCH_GAP ? LAUNCH_GAP : gap;
            if (own->brief > launches[found.commonest].brief) found.commonest = event->name;
        } else if (!is_plain_launch(event) || !preempted) {
            found.other_work += time;
        }
        if (event->end > reached) reached = event->end;
    }
    free(launches);
    return found;
}

static void review_launches(Review *review) {
    const Timeline *timeline = review->timeline;
    ShortKernels found = find_short_kernels(timeline);
    uint64_t cost = found.running + found.gaps;
    if (found.count < LEAST_LAUNCHES ||
        !is_share(cost, LAUNCH_SHARE, cost + found.other_work + review->host_worked))
        return;
    // A GPU that runs them back to back is not waiting for launches.
    if (timeline->on_gpu && found.gaps < found.running / 3) return;
    Buf text = {0};
    buf_printf(&text, "The loop is launch-bound: %s launches, most often of ",
               format_count((double)found.count).text);
    add_name(&text, timeline, found.commonest);
    buf_printf(&text, ", ran for %s each", duration(found.running / found.count).text);
    if (timeline->on_gpu)
        buf_printf(&text, ", with gaps of %s", duration(found.gaps / found.count).text);
    else
        buf_puts(&text, " in CPU time, so a GPU would wait for every launch");
    buf_puts(&text, ". Give each launch more work, fuse the kernels, or replay a CUDA graph.");
    say(review, &text);
}

StrList timeline_advice(const Timeline *timeline, Arena *arena) {
    Review review = {.timeline = timeline, .arena = arena};
    find_pauses(&review);
    review.host_worked = review.paused - paused_in_calls(&review);
    review_idle_device(&review);
    review_pageable_copies(&review);
    review_launches(&review);
    vec_free(&review.pauses);
    return review.sentences;
}
