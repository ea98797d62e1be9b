// Programs that a worker cannot run: several translation units, flags that only nvcc knows, or one
// of NVIDIA's profilers around them. nvcc builds a real executable, which runs as a command.
#pragma once

#include "engine/engine.h"

// A file, or else text such as a cell's.
typedef struct {
    const char *path;
    Span code;
} TranslationUnit;

typedef struct {
    const char *name;             // "ncu" or "nsys"; NULL for none
    const char *const *arguments; // ends in NULL
    bool is_required;             // the user named it, so that our own profile will not do
} OutsideProfiler;

typedef struct {
    const TranslationUnit *units;
    size_t unit_count;
    const char *const *flags;     // for nvcc, after the notebook's; ends in NULL
    const char *const *arguments; // the program's, ending in NULL; may be NULL
    OutsideProfiler profiler;
    bool is_timed;             // show the wall time of several runs, and not their output
    const char *hidden_folder; // left out of the paths in nvcc's warnings; may be NULL
} ExecutableJob;

// What in the job needs an executable, such as "several source files". NULL when its one unit can
// go to engine_run, which is quicker.
const char *executable_reason(Engine *engine, const DeviceInfo *device, const ExecutableJob *job);
// "needs a GPU" or "is not installed"; NULL when that profiler can run.
const char *executable_profiler_obstacle(Engine *engine, const DeviceInfo *device,
                                         const char *name);
// Builds and runs a job that has a reason.
bool executable_run(Engine *engine, Execution *execution, const ExecutableJob *job);
