// What the worker offers to instruments and to the functions that cells call.
#pragma once

#include "protocol/worker.h"

bool worker_on_gpu(void);
// A function of the CUDA runtime in use (NVIDIA's or the CPU executor's), or NULL.
void *worker_runtime_symbol(const char *name);
// A function of the driver API; NULL on the CPU executor.
void *worker_driver_symbol(const char *name);
// Where CUPTI is, or NULL. It is not loaded until someone needs it.
const char *worker_cupti_path(void);

// The type in the text of cudacell::type_name<T>(). The caller frees it.
char *worker_type_name(const char *signature);

// Drops what a fault left of a value that was being shown.
void worker_forget_value(void);

// Whether the user has asked to stop. A loop that sees it should return what it has.
bool worker_interrupted(void);
// Sends a value, a figure or events to the kernel process, in order with the output so far.
void worker_show(const WorkerMessage *message);
// Shows a note. It waits for nothing that the cell may hold, so any thread can call it.
void worker_note(const char *text);
// Counts the jobs that this worker has begun.
size_t worker_job_number(void);
// Discards standard output and error, and what worker_show is given, while on.
void worker_mute(bool on);
// Fails the running cell, at the line of the cell's code that led here.
_Noreturn void worker_fail(FailureKind kind, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// The reason for a launch or allocation failure that the code has not read, or NULL. It is then
// forgotten, and no longer fails the cell. The caller frees it.
char *worker_take_unread_error(void);
