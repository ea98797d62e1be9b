// The kernel process's end of a worker: starts it, relays its output and prompts, and stops it.
#pragma once

#include "compile/compiler.h"

typedef struct {
    char mode[8]; // "auto", "gpu" or "cpu"
    int index;
} DeviceChoice;

// Not running when zeroed.
typedef struct {
    const char *const *launcher; // a command to start it under, ending in NULL; may be NULL
    Subprocess process;
    json_t *greeting;          // the device that it found; NULL until it has answered
    uint64_t environment_hash; // of the variables that it was last given
    Buf partial[2];            // output that may be the start of a label
    Buf *attachment;           // the running job's, or NULL
} WorkerLink;

// Does not wait for it.
bool worker_start(WorkerLink *worker, Toolchain *tools, const DeviceChoice *device,
                  Failure *failure);
// Whether it was given this process's environment as it is now.
bool worker_has_environment(const WorkerLink *worker);
bool worker_await_greeting(WorkerLink *worker, Frontend *frontend, Failure *failure);
// Sends a request, whose reference it takes, and serves the worker until it is done. Returns the
// "done" message, with any failure's text in `text`. NULL if the worker ended or had to be ended:
// `process.status` then says how.
json_t *worker_exchange(WorkerLink *worker, json_t *request, Str payload, const Labels *labels,
                        Frontend *frontend, Buf *text);
// Ends an idle worker. It need not be gone on return, so worker_stop is still due.
void worker_dismiss(WorkerLink *worker);
void worker_stop(WorkerLink *worker);
