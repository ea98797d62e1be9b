#include "worker/explain.h"

#include "worker/gpus.h"
#include "worker/graphs.h"
#include "worker/launch.h"
#include "worker/memory/allocations.h"
#include "worker/services.h"
#include "worker/symbols.h"
#include "worker/variables.h"

#include <stdio.h>
#include <stdlib.h>

void outcome_set(Outcome *outcome, FailureKind failure, const Frames *frames, const char *format,
                 ...) {
    outcome->failure = failure;
    outcome->frames = frames ? *frames : (Frames){0};
    va_list args;
    va_start(args, format);
    vsnprintf(outcome->message, sizeof outcome->message, format, args);
    va_end(args);
}

static void explain_address(Outcome *outcome) {
    const char *verb = outcome->wrote ? "writes" : "reads",
               *name = symbols_name_at(outcome->address), *pointer = NULL;
    char *base = NULL;
    size_t size = 0;
    if (name) {
        outcome_set(outcome, FAILURE_DEVICE_MEMORY, &outcome->frames,
                    "host code %s '%s', which is in device memory; use %s", verb, name,
                    outcome->wrote ? "cudaMemcpyToSymbol" : "cudaMemcpyFromSymbol");
    } else if ((name = variables_absent_at(outcome->address))) {
        outcome_set(outcome, FAILURE_NAME, &outcome->frames,
                    "'%s' is used before its declaration in this cell has run, or by a stored "
                    "function that was made for its older type",
                    name);
    } else if (runtime_find_allocation(outcome->address, &base, &size)) {
        Buf whose = {0};
        if ((name = variables_pointing_into(base, size, &pointer)))
            buf_printf(&whose, " that '%s' points %s", name, pointer == base ? "to" : "into");
        outcome_set(outcome, FAILURE_DEVICE_MEMORY, &outcome->frames,
                    "host code %s device memory, at offset %td of the %zu bytes%s; use cudaMemcpy, "
                    "or allocate with cudaMallocManaged",
                    verb, (const char *)outcome->address - base, size,
                    whose.len ? whose.data : " from cudaMalloc");
        buf_free(&whose);
    } else if (allocations_freed_lately(outcome->address)) {
        outcome_set(outcome, FAILURE_DEVICE_MEMORY, &outcome->frames,
                    "host code %s memory that was freed with cudaFree or cudaFreeHost", verb);
    }
}

static void explain_gpu_fault(Outcome *outcome, cudaError_t error, bool is_program) {
    Buf kernels = {0};
    launch_describe_recent(&kernels);
    const char *remedy = error == cudaErrorAssert ? "The message above gives the line."
                         : is_program
                             ? "To find the line, put %%sanitize at the top of the cell, or run it "
                               "on the CPU executor (%device cpu)."
                             : "To find the line, run the cells on the CPU executor (%device cpu), "
                               "or put the code in a program cell under %%sanitize.";
    outcome_set(outcome, FAILURE_CUDA, NULL, "%s%s failed on the GPU: %s (%s)\n%s",
                kernels.len ? "kernel " : "a kernel", buf_text(&kernels),
                runtime.cudaGetErrorString(error), runtime.cudaGetErrorName(error), remedy);
    buf_free(&kernels);
}

// Only an error that outlasts being read means that the context is lost.
static cudaError_t sticky_error(bool is_program) {
    cudaError_t error = gpus_synchronize();
    if (error == cudaErrorStreamCaptureUnsupported && !is_program) graphs_abandon_capture();
    runtime.cudaGetLastError();
    bool lasts = error && gpus_synchronize() == error;
    runtime.cudaGetLastError();
    return lasts && error != cudaErrorStreamCaptureUnsupported &&
                   error != cudaErrorDevicesUnavailable
               ? error
               : cudaSuccess;
}

// As an error-checking macro does, which can only print "invalid argument".
static bool gave_up(const Outcome *outcome) {
    return outcome->failure == FAILURE_EXIT || outcome->failure == FAILURE_EXCEPTION ||
           outcome->failure == FAILURE_ASSERTION ||
           (outcome->failure == FAILURE_CRASH && !outcome->signal);
}

bool explain_ending(Outcome *outcome, bool is_program, Incident *warning) {
    if (outcome->bad_address) explain_address(outcome);
    cudaError_t error = sticky_error(is_program);
    char *fault = worker_on_gpu() ? NULL : runtime.cudacell_cpu_take_fault();
    const UnreadErrors *unread = launch_unread();
    // The variable lets tests without a GPU see what follows the loss of one.
    bool device_lost = worker_on_gpu() ? error : fault && getenv("CUDACELL_FATAL_FAULTS");
    // A program may provoke an assert to show what happens, and then end well.
    if (is_program && unread->read_assertion && !outcome->failure && !outcome->status) {
        free(fault);
        return device_lost;
    }
    // A device fault comes first: what the host code did next, such as exit(1), follows from it.
    if (device_lost && !fault)
        explain_gpu_fault(outcome, error, is_program);
    else if (worker_interrupted())
        outcome_set(outcome, FAILURE_INTERRUPTED, NULL, "the cell was interrupted");
    else if (fault)
        outcome_set(outcome, FAILURE_CUDA, NULL, "%s", fault);
    else if (unread->failure.reason.len)
        outcome_set(outcome, FAILURE_CUDA, &unread->failure.frames, "%s",
                    unread->failure.reason.data);
    else if (outcome->exited && !is_program)
        outcome_set(outcome, FAILURE_EXIT, &outcome->frames,
                    "exit(%d) was called, which ends the cell", outcome->status);
    else if (outcome->exited && (outcome->status & 0xff))
        outcome_set(outcome, FAILURE_EXIT, &outcome->frames, "the program exited with status %d",
                    outcome->status & 0xff);
    if (unread->warning.reason.len && !device_lost && !fault && !worker_interrupted())
        *warning = incident_at(unread->warning.reason.data, &unread->warning.frames);
    else if (unread->latest.reason.len && gave_up(outcome))
        *warning = incident_at(unread->latest.reason.data, &unread->latest.frames);
    free(fault);
    return device_lost;
}

Str explain_findings(Arena *arena) {
    char *warnings = worker_on_gpu() ? NULL : runtime.cudacell_cpu_take_warnings();
    Str kept = warnings ? arena_str(arena, str_from(warnings)) : (Str){0};
    free(warnings);
    return kept;
}

void explain_into(Ending *ending, const Outcome *outcome) {
    ending->failure = outcome->failure;
    ending->status = outcome_status(outcome);
    ending->error = incident_at(outcome->message, &outcome->frames);
}
