// Checks what the worker sent, numbers the threads, and finds the range that launched each piece of
// device work.
#include "analysis/timeline.h"

#include "protocol/spelling.h"

#include <math.h>

static const char *find_flaw(const Activity *event, size_t name_count) {
    if (event->kind > TRACE_MARK) return "an event is of no known kind";
    if (event->name >= name_count) return "an event has no name";
    if (event->end < event->start) return "an event ends before it starts";
    if (event->end > INT64_MAX) return "an event's time is out of range";
    if (event->in_graph > 1 || event->pageable > 1) return "an event's flag is not 0 or 1";
    return NULL;
}

// Takes the events and their names from `sent`. Returns NULL, or what is wrong with them.
static const char *take_events(Timeline *timeline, Buf *sent, uint64_t count) {
    if (count > sent->len / sizeof(Activity)) return "some are missing";
    timeline->events = (Activity *)(void *)sent->data;
    timeline->count = count;
    Str names = str_slice(buf_str(sent), count * sizeof(Activity), sent->len);
    if (names.len && names.data[names.len - 1] != '\0') return "a name is cut short";
    while (names.len) {
        if (timeline->names.len == count) return "there are more names than events";
        vec_push(&timeline->names, str_copy(str_cut(&names, '\0')));
    }
    const char *flaw = NULL;
    for (size_t i = 0; i < count && !flaw; i++)
        flaw = find_flaw(&timeline->events[i], timeline->names.len);
    return flaw;
}

static int by_start_then_length(const void *left, const void *right) {
    const Activity *a = left, *b = right;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

// The events come by start, so only those that start together can be out of order.
static void put_longer_first(Timeline *timeline) {
    Activity *events = timeline->events;
    for (size_t first = 0, end = 0; first < timeline->count; first = end) {
        while (end < timeline->count && events[end].start == events[first].start)
            end++;
        if (end - first > 1)
            qsort(events + first, end - first, sizeof *events, by_start_then_length);
    }
}

static void spell_kernels(Timeline *timeline) {
    bool *spelled = alloc_zeroed(timeline->names.len + 1);
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (event->kind != TRACE_KERNEL || spelled[event->name]) continue;
        char **name = &timeline->names.items[event->name];
        Buf written = {0};
        kernel_spell(&written, str_from(*name));
        free(*name);
        *name = buf_take(&written);
        spelled[event->name] = true;
    }
    free(spelled);
}

static TimelineThread *find_thread(const Timeline *timeline, uint32_t id) {
    return map_get(&timeline->threads_by_id, (Str){(const char *)&id, sizeof id});
}

static TimelineThread *add_thread(Timeline *timeline, uint32_t id) {
    TimelineThread *thread = find_thread(timeline, id);
    if (thread) return thread;
    thread = alloc_zeroed(sizeof *thread);
    *thread = (TimelineThread){.id = id, .index = timeline->threads.len};
    map_put(&timeline->threads_by_id, (Str){(const char *)&thread->id, sizeof id}, thread);
    vec_push(&timeline->threads, thread);
    return thread;
}

// The thread's range that began last among those that are open at `time`.
static int32_t range_at(const Timeline *timeline, const TimelineThread *thread, uint64_t time) {
    size_t low = 0, high = thread ? thread->ranges.len : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (timeline->events[thread->ranges.items[middle]].start <= time)
            low = middle + 1;
        else
            high = middle;
    }
    int32_t range = low ? thread->ranges.items[low - 1] : NO_RANGE;
    while (range != NO_RANGE && timeline->events[range].end <= time)
        range = timeline->range_of[range];
    return range;
}

static void link_ranges(Timeline *timeline) {
    timeline->range_of = alloc_zeroed((timeline->count + 1) * sizeof *timeline->range_of);
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (trace_kind_is_work(event->kind)) continue;
        TimelineThread *thread = add_thread(timeline, event->thread);
        timeline->range_of[i] = range_at(timeline, thread, event->start);
        if (event->kind == TRACE_RANGE) vec_push(&thread->ranges, (int32_t)i);
    }
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (trace_kind_is_work(event->kind))
            timeline->range_of[i] =
                range_at(timeline, find_thread(timeline, event->thread), event->issued);
    }
}

bool timeline_read(Timeline *timeline, Buf *sent, const Profile *profile, bool on_gpu,
                   Failure *failure) {
    double wall = fmin(fmax(profile->wall, 1e-9), 1e9);
    *timeline = (Timeline){.length = (uint64_t)ceil(wall * 1e9), .on_gpu = on_gpu};
    const char *flaw = take_events(timeline, sent, profile->event_count);
    if (flaw) {
        timeline_free(timeline);
        return failure_set(failure, FAILURE_PROTOCOL,
                           "the worker sent a profile with malformed events: %s", flaw);
    }
    put_longer_first(timeline);
    spell_kernels(timeline);
    add_thread(timeline, profile->thread);
    link_ranges(timeline);
    return true;
}

void timeline_free(Timeline *timeline) {
    vec_each (name, &timeline->names)
        free(*name);
    vec_each (thread, &timeline->threads) {
        vec_free(&(*thread)->ranges);
        free(*thread);
    }
    vec_free(&timeline->names);
    vec_free(&timeline->threads);
    map_free(&timeline->threads_by_id);
    free(timeline->range_of);
}

bool timeline_has_thread(const Timeline *timeline, uint32_t id) {
    return find_thread(timeline, id) != NULL;
}

size_t timeline_thread(const Timeline *timeline, const Activity *event) {
    return find_thread(timeline, event->thread)->index;
}

const Activity *timeline_launcher(const Timeline *timeline, const Activity *work) {
    int32_t range = timeline->range_of[work - timeline->events];
    return range == NO_RANGE ? NULL : &timeline->events[range];
}
