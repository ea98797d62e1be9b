// Tasks run work in the background, each after the tasks that it follows.
#pragma once

#include "cpu/runtime/hazard.h"

typedef struct Task Task;
struct Task {
    unsigned references;
    unsigned blockers; // unfinished tasks that it follows, and one more until it is started
    bool done, awaited;
    double finish_time;
    Work *work; // NULL in a marker, which is done as soon as all that it follows is
    Origin origin;
    Order order; // what is done once it is; a host that waits for it learns that
    Vec(Task *) followers;
    Task *next_ready;
};

#define SCOPED_TASK(name) __attribute__((cleanup(task_release))) Task *name

Task *task_new(Work *work);
// `earlier` may be NULL.
void task_follow(Task *task, Task *earlier);
// Every new task must be started. It then runs even if its creator lets go of it.
void task_start(Task *task);
// The kernels that were started as tasks, and have yet to run.
size_t task_queued_kernels(void);
bool task_all_done(void);
// Puts another reference to `task` in `slot`, and drops the one that was there.
void task_store(Task **slot, Task *task);
// Accepts NULL, and clears the pointer.
void task_release(Task **task);

static inline bool task_pending(const Task *task) {
    return task && !task->done;
}

// These let go of the lock, and fail after a fault or an interrupt. `task` may be NULL.
cudaError_t task_wait(Task *task);
// Gives cudaErrorNotReady in place of waiting.
cudaError_t task_poll(const Task *task);
// Waits while the backlog is long, so that a loop of launches cannot fill memory.
cudaError_t task_wait_for_room(void);
