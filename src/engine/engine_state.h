// The engine's insides, for the files of engine/.
#pragma once

#include "engine/build.h"
#include "engine/engine.h"
#include "engine/kernel_history.h"
#include "engine/linked_libraries.h"
#include "engine/nvcc_kernels.h"
#include "engine/option_lines.h"
#include "engine/standby.h"

struct Engine {
    bool is_open; // the toolchain has been looked for
    Compiler compiler;
    Options options;
    OptionLines option_lines; // that gave them
    LinkedLibraries linked_libraries;
    Notebook notebook;
    KernelHistory kernel_history;

    bool has_choice;
    DeviceChoice choice;
    DeviceInfo device; // valid once `device_name` is set
    char *device_name;
    int driver_version;
    Buf unsaid_obstacle; // why there is no GPU, until the user has been told

    WorkerLink worker; // runs notebook cells
    NvccModules nvcc_modules;
    WorkerContents loaded; // what that worker has
    bool has_python;       // and whether Python runs in it
    bool guest_is_spent;   // it is a guest that can run nothing more
    Standby standby;
    bool expects_program; // the last code to run was one
    bool gpu_checks_noted;
};

// Fails unless the toolchain is usable, and the device that is asked for makes sense.
bool engine_open(Engine *engine, Failure *failure);
// Makes a worker's device the notebook's.
void engine_adopt_device(Engine *engine, const Greeting *greeting);
// The settings for a build with these options. The device must be known.
BuildSettings engine_settings(Engine *engine, const Options *options, Frontend *frontend);
// Fails unless the worker has started, and on the notebook's device.
bool engine_await_greeting(Engine *engine, WorkerLink *worker, Execution *execution);
// Gives the notebook a worker if it has none, and waits for it.
bool engine_await_worker(Engine *engine, Execution *execution);
// Fails for %access and %trace where the notebook's variables are on a GPU.
bool engine_can_observe_notebook(const Engine *engine, Execution *execution);
// Ends the notebook's worker. Appends a sentence on what went with it, if anything did.
void engine_drop_worker(Engine *engine, Buf *sentence);
// Destroys the values of variables that were replaced or dropped.
void engine_sweep_variables(Engine *engine, Execution *execution);
// Takes away the flags of the %options lines that the cell had, and its `text` no longer has.
void engine_withdraw_options(Engine *engine, const Execution *execution, Str text);
