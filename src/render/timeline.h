// The events of one %profile, and what is made from them: a picture, a trace and advice.
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "protocol/activity.h"
#include "protocol/failure.h"
#include "render/chart.h"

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

// Appends a kernel's name as the user wrote it.
typedef void SpellKernel(Buf *out, Str mangled);

// Borrows and reorders `sent`, which is in the form of base/activity.h. It comes from a process
// that runs user code: when it is malformed, the timeline has no events.
Timeline timeline_read(Buf *sent, const json_t *reply, bool on_gpu, SpellKernel *spell);
void timeline_free(Timeline *timeline);

static inline const char *timeline_name(const Timeline *timeline, const Activity *event) {
    return timeline->names.items[event->name];
}
bool timeline_has_thread(const Timeline *timeline, uint32_t id);
// The index of the thread of an event on the host.
size_t timeline_thread(const Timeline *timeline, const Activity *event);
// The innermost range that launched a piece of device work, or NULL.
const Activity *timeline_launcher(const Timeline *timeline, const Activity *work);

// Shows nothing when there were only runtime calls.
void timeline_show(Frontend *frontend, const Timeline *timeline);
// Saves Chrome's trace-event JSON in one step. False with the failure set.
bool timeline_save(const Timeline *timeline, const char *path, const char *device,
                   Failure *failure);
// A new array of sentences, empty when nothing is wrong.
json_t *timeline_advice(const Timeline *timeline);
