// The events of one %profile, with the threads and ranges that they belong to.
#pragma once

#include "base/alloc.h"
#include "base/map.h"
#include "protocol/activity.h"
#include "protocol/failure.h"
#include "protocol/profile.h"

enum { NO_RANGE = -1 };

typedef struct {
    uint32_t id;
    size_t index;        // 0 for the cell's own thread, and then in order of appearance
    Vec(int32_t) ranges; // the indices of its ranges, by start
} TimelineThread;

typedef struct {
    Activity *events; // by start, and the longer first
    size_t count;
    // For each event, the index of the innermost range that launched it or that holds its start.
    int32_t *range_of;
    Vec(char *) names;
    Vec(TimelineThread *) threads;
    Map threads_by_id;
    uint64_t length; // nanoseconds
    bool on_gpu;
} Timeline;

// Borrows and reorders `sent`, which is in the form of protocol/activity.h. False, with the failure
// set and nothing to free, when it is malformed or is not what the profile announces.
bool timeline_read(Timeline *timeline, Buf *sent, const Profile *profile, bool on_gpu,
                   Failure *failure);
void timeline_free(Timeline *timeline);

static inline const char *timeline_name(const Timeline *timeline, const Activity *event) {
    return timeline->names.items[event->name];
}
bool timeline_has_thread(const Timeline *timeline, uint32_t id);
// The index of the thread of an event on the host.
size_t timeline_thread(const Timeline *timeline, const Activity *event);
// The innermost range that launched a piece of device work, or NULL.
const Activity *timeline_launcher(const Timeline *timeline, const Activity *work);

// Sentences in `arena`; none when nothing is wrong.
StrList timeline_advice(const Timeline *timeline, Arena *arena);
