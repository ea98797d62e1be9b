// A program's worker under NVIDIA's compute-sanitizer.
#pragma once

#include "engine/worker_link.h"

// Not in use when zeroed.
typedef struct {
    char *log_path;
    Argv launcher; // the words before the worker's own command, ending in NULL
} Sanitizer;

// `tool` is "memcheck" or the like. Fails if compute-sanitizer is not installed.
bool sanitizer_prepare(Sanitizer *sanitizer, Compiler *compiler, const char *tool,
                       Failure *failure);
// Lets the worker end, as only then is the report complete. Findings replace any other failure.
void sanitizer_conclude(const Sanitizer *sanitizer, WorkerLink *worker, const Labels *labels,
                        Frontend *frontend, Failure *failure);
void sanitizer_free(Sanitizer *sanitizer);
