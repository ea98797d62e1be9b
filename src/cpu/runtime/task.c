// The device's three engines: one for kernels, one for copies and fills, one for host functions.
//
// Work is really asynchronous because programs depend on that: the host may poll an event, or set
// the flag that a running kernel waits for, directly or by a copy on another stream. Each engine is
// a thread, started on first use, that takes tasks in the order in which they became ready.
#include "cpu/runtime/task.h"

#include "base/clock.h"
#include "cpu/runtime/output.h"

#include <sched.h>
#include <signal.h>

enum { MAX_BACKLOG = 8192 };
// A signal handler cannot wake a condition variable, so those who wait look up this often.
static const double INTERRUPT_POLL_SECONDS = 0.05;

typedef struct {
    Task *first, *last;
} ReadyList;

typedef struct {
    ReadyList ready;
    Wakeup has_work;
    bool started, busy;
} Engine;

static Engine kernel_engine = {.has_work.condition = PTHREAD_COND_INITIALIZER};
static Engine copy_engine = {.has_work.condition = PTHREAD_COND_INITIALIZER};
static Engine host_engine = {.has_work.condition = PTHREAD_COND_INITIALIZER};
static Wakeup progress = {.condition = PTHREAD_COND_INITIALIZER};
static size_t backlog, queued_kernels;

static void push(ReadyList *list, Task *task) {
    *(list->first ? &list->last->next_ready : &list->first) = task;
    list->last = task;
}

static Task *pop(ReadyList *list) {
    Task *task = list->first;
    if (!task) return NULL;
    list->first = task->next_ready;
    if (list->last == task) *list = (ReadyList){0};
    task->next_ready = NULL;
    return task;
}

static void *run_engine(void *argument);

static void start_engine(Engine *engine) {
    // Signals are for the program's own threads, but a host function's crash must be reported.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < countof(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_engine, engine) != 0) abort();
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    engine->started = true;
}

// A task that this frees goes to its engine, or to `finished` if it has nothing to do.
static void unblock(Task *task, ReadyList *finished) {
    if (--task->blockers) return;
    if (!task->work) {
        push(finished, task);
        return;
    }
    Engine *engine = task->work->type == cudaGraphNodeTypeKernel ? &kernel_engine
                     : task->work->type == cudaGraphNodeTypeHost ? &host_engine
                                                                 : &copy_engine;
    push(&engine->ready, task);
    if (!engine->started) start_engine(engine);
    call_wake(&engine->has_work);
}

static void finish_all(ReadyList *finished) {
    for (Task *task; (task = pop(finished));) {
        task->done = true;
        task->finish_time = clock_seconds();
        work_release(&task->work);
        vec_each (follower, &task->followers)
            unblock(*follower, finished);
        vec_free(&task->followers);
        if (--backlog == MAX_BACKLOG / 2 || task->awaited) call_wake(&progress);
        task_release(&task);
    }
}

static bool is_cancelled(const Work *work) {
    if (work->type == cudaGraphNodeTypeMemFree) return false;
    if (work->type == cudaGraphNodeTypeHost && work->host.callback) return false;
    return fault_sticky_error() || exec_interrupted();
}

static void *run_engine(void *argument) {
    Engine *engine = argument;
    caller.runs_host_functions = engine == &host_engine;
    call_lock();
    for (;;) {
        Task *task = pop(&engine->ready);
        if (!task) {
            call_wait(&engine->has_work, 0);
            continue;
        }
        engine->busy = true;
        queued_kernels -= engine == &kernel_engine;
        cudaError_t error = is_cancelled(task->work)
                                ? cudaSuccess
                                : hazard_run(task->work, task->origin, task->order);
        engine->busy = false;
        if (error && !fault_sticky_error()) fault_set_sticky_error(error);
        finish_all(&(ReadyList){task, task});
    }
    return NULL;
}

Task *task_new(Work *work) {
    Task *task = alloc_zeroed(sizeof *task);
    *task = (Task){.references = 1, .blockers = 1, .work = work_retain(work)};
    return task;
}

void task_follow(Task *task, Task *earlier) {
    if (!task_pending(earlier)) return;
    vec_push(&earlier->followers, task);
    task->blockers++;
}

void task_start(Task *task) {
    ReadyList finished = {0};
    task->references++;
    backlog++;
    queued_kernels += task->work && task->work->type == cudaGraphNodeTypeKernel;
    unblock(task, &finished);
    finish_all(&finished);
}

size_t task_queued_kernels(void) {
    return queued_kernels;
}

bool task_all_done(void) {
    return backlog == 0;
}

void task_store(Task **slot, Task *task) {
    if (task) task->references++;
    task_release(slot);
    *slot = task;
}

void task_release(Task **task) {
    if (*task && --(*task)->references == 0) free(*task);
    *task = NULL;
}

// An interrupt empties the queues, and that is worth waiting for. But nothing stops a host
// function.
static bool await_progress(void) {
    call_wait(&progress, INTERRUPT_POLL_SECONDS);
    output_flush();
    return !(exec_interrupted() && host_engine.busy);
}

static cudaError_t outcome(void) {
    output_flush();
    return call_fail(exec_interrupted() ? cudaErrorLaunchTimeout : fault_sticky_error());
}

cudaError_t task_wait(Task *task) {
    SCOPED_TASK(held) = NULL;
    task_store(&held, task);
    if (held) held->awaited = true;
    while (task_pending(held))
        REQUIRE(await_progress(), cudaErrorLaunchTimeout);
    return task_poll(held);
}

cudaError_t task_poll(const Task *task) {
    if (task && task->done) hazard_host_waited(task->order);
    if (!task_pending(task)) return outcome();
    // The caller is probably in a loop, on a core that the kernel could use.
    call_unlock();
    output_flush();
    sched_yield();
    call_lock();
    return cudaErrorNotReady;
}

cudaError_t task_wait_for_room(void) {
    if (backlog < MAX_BACKLOG) return cudaSuccess;
    while (backlog > MAX_BACKLOG / 2)
        REQUIRE(await_progress(), cudaErrorLaunchTimeout);
    return outcome();
}
