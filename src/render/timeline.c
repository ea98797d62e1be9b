// Checks what the worker sent, numbers the threads, and finds the range that launched each piece of
// device work.
#include "render/timeline.h"

#include <math.h>

static bool is_sound(const Timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (event->kind > TRACE_MARK || event->name >= timeline->names.len ||
            event->end < event->start || event->end > INT64_MAX)
            return false;
    }
    return true;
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

static void spell_kernels(Timeline *timeline, SpellKernel *spell) {
    bool *spelled = alloc_zeroed(timeline->names.len + 1);
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (event->kind != TRACE_KERNEL || spelled[event->name]) continue;
        char **name = &timeline->names.items[event->name];
        Buf written = {0};
        spell(&written, str_from(*name));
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

Timeline timeline_read(Buf *sent, const json_t *reply, bool on_gpu, SpellKernel *spell) {
    double wall = fmin(fmax(json_get_number(reply, "wall"), 1e-9), 1e9);
    Timeline timeline = {.events = (Activity *)(void *)sent->data,
                         .count = (size_t)json_get_int(reply, "events"),
                         .length = (uint64_t)ceil(wall * 1e9),
                         .on_gpu = on_gpu};
    if (timeline.count > sent->len / sizeof(Activity)) timeline.count = 0;
    Str names = str_slice(buf_str(sent), timeline.count * sizeof(Activity), sent->len);
    while (timeline.count && names.len)
        vec_push(&timeline.names, str_copy(str_cut(&names, '\0')));
    if (!is_sound(&timeline)) timeline.count = 0;

    put_longer_first(&timeline);
    spell_kernels(&timeline, spell);
    add_thread(&timeline, (uint32_t)json_get_int(reply, "thread"));
    link_ranges(&timeline);
    return timeline;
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
