// The engine's lifetime and its device. job.c runs the cells, and options.c has the flags.
#include "engine/engine_state.h"
#include "engine/targets.h"

#include "emit/emit.h"
#include "notebook/edit.h"
#include "notebook/lifetimes.h"
#include "notebook/variables.h"
#include "render/note.h"

#include <limits.h>

#define GUEST_IS_SPENT                                                                             \
    "After a kernel's fault, CUDA cannot be used again in this process: restart Jupyter's "        \
    "kernel. "                                                                                     \
    "Until then Python itself goes on, and so do cells with main()."

Engine *engine_new(void) {
    return alloc_zeroed(sizeof(Engine));
}

static Compiler *open_compiler(Engine *engine) {
    if (!engine->is_open) compiler_open(&engine->compiler);
    engine->is_open = true;
    return &engine->compiler;
}

Toolchain *engine_toolchain(Engine *engine) {
    return &open_compiler(engine)->tools;
}

char *engine_scratch_path(Engine *engine, const char *extension, Failure *failure) {
    return compiler_scratch_path(open_compiler(engine), extension, failure);
}

bool engine_open(Engine *engine, Failure *failure) {
    open_compiler(engine);
    const char *mode = getenv("CUDACELL_DEVICE");
    if (!engine->has_choice && mode && *mode &&
        !device_mode_parse(str_from(mode), &engine->choice.mode))
        return failure_set(failure, FAILURE_USAGE,
                           "CUDACELL_DEVICE is '%s'; it must be auto, gpu or cpu", mode);
    engine->has_choice = true;
    return toolchain_check(&engine->compiler.tools, failure);
}

// The next cell meets any failure again, and can show it.
static bool start_spare(Engine *engine) {
    Failure ignored = {0};
    bool ok = engine_open(engine, &ignored) &&
              standby_start(&engine->standby, &engine->compiler.tools, &engine->choice, &ignored);
    failure_clear(&ignored);
    return ok;
}

void engine_warm_up(Engine *engine) {
    if (start_spare(engine)) compiler_warm_up(&engine->compiler, emit_usual_header());
}

void engine_prepare(Engine *engine) {
    // First, so that the new context does not compete with the old one for memory.
    standby_collect(&engine->standby);
    bool needs_worker = engine->expects_program || !engine->worker.process.pid;
    if (engine->device_name && needs_worker) start_spare(engine);
    standby_collect(&engine->standby); // the spare that it replaced, if any
}

void engine_make_room(Engine *engine) {
    // Until the notebook has a worker, the spare stands in for it.
    if (engine->worker.process.pid) standby_retire(&engine->standby, &engine->standby.spare);
    standby_collect(&engine->standby);
}

void engine_expect_one_run(Engine *engine) {
    open_compiler(engine)->is_for_one_run = true;
}

void engine_finish_background(Engine *engine, Frontend *frontend) {
    compiler_finish_background(&engine->compiler, frontend);
}

void engine_free(Engine *engine) {
    worker_dismiss(&engine->worker); // so that it ends while the others do
    standby_stop(&engine->standby);
    worker_stop(&engine->worker);
    loaded_device_code_free(&engine->loaded.device_code);
    loaded_statics_free(&engine->loaded.statics);
    kernel_history_free(&engine->kernel_history);
    notebook_free(&engine->notebook);
    nvcc_modules_free(&engine->nvcc_modules);
    options_free(&engine->options);
    option_lines_free(&engine->option_lines);
    linked_libraries_free(&engine->linked_libraries);
    if (engine->is_open) compiler_close(&engine->compiler);
    buf_free(&engine->unsaid_obstacle);
    free(engine->device_name);
    free(engine);
}

BuildSettings engine_settings(Engine *engine, const Options *options, Frontend *frontend) {
    const DeviceInfo *device = &engine->device;
    const ArchitectureFlags *flags = &options->architectures;
    BuildSettings settings =
        settings_make(&engine->compiler, options, targets_choose(device, flags), frontend);
    if (!target_is_foreign(flags, device->architecture, &settings.foreign) ||
        architecture_is_retired(settings.foreign.ptx))
        settings.foreign = (Target){0};
    return settings;
}

void engine_adopt_device(Engine *engine, const Greeting *greeting) {
    engine->device_name = str_copy(greeting->name);
    engine->device = (DeviceInfo){
        greeting->is_gpu, engine->device_name, greeting->architecture,
        toolchain_nearest_architecture(&engine->compiler.tools, greeting->architecture)};
    engine->driver_version = greeting->driver_version;
    buf_add(&engine->unsaid_obstacle, greeting->obstacle);
    // Later workers must not quietly land on another device.
    engine->choice.mode = engine->device.is_gpu ? DEVICE_GPU : DEVICE_CPU;
}

static const DeviceInfo *announce_device(Engine *engine, const Execution *execution) {
    if (engine->unsaid_obstacle.len && !execution->is_unseen) {
        note_show(execution->frontend,
                  "%s, so kernels run on the CPU executor; its timings are not GPU times",
                  engine->unsaid_obstacle.data);
        buf_free(&engine->unsaid_obstacle);
    }
    Toolkit *cuda = &engine->compiler.tools.cuda;
    if (cuda->ignores_setting && !execution->is_unseen) {
        note_show(execution->frontend, "%s, so CUDA %d.%d in %s is used",
                  cuda->passed_over.items[0].data, CUDA_VERSION_ARG(cuda->version), cuda->home);
        cuda->ignores_setting = false;
    }
    return &engine->device;
}

// Code is built for the notebook's device, and results are labelled with it.
static bool check_same_device(const Engine *engine, WorkerLink *worker, Failure *failure) {
    Str found = worker->greeting.name;
    if (!engine->device_name || str_is(found, engine->device_name)) return true;
    failure_set(failure, FAILURE_NO_DEVICE,
                "the environment now selects the %s, and this notebook uses the %s; undo the "
                "change, or restart the kernel",
                found.data, engine->device_name);
    worker_stop(worker);
    return false;
}

bool engine_await_greeting(Engine *engine, WorkerLink *worker, Execution *execution) {
    Failure *failure = execution->failure;
    if (worker_await_greeting(worker, execution->frontend, failure))
        return check_same_device(engine, worker, failure);
    if (failure->kind == FAILURE_NO_DEVICE && engine->choice.mode == DEVICE_GPU)
        failure_set(failure, FAILURE_NO_DEVICE,
                    "no GPU can be used: %s\n`%%device cpu`, or CUDACELL_DEVICE=auto, runs the "
                    "notebook on the CPU executor.",
                    buf_text(&failure->message));
    return false;
}

bool engine_await_worker(Engine *engine, Execution *execution) {
    WorkerLink *worker = &engine->worker;
    if (engine->guest_is_spent)
        return failure_set(execution->failure, FAILURE_CUDA, GUEST_IS_SPENT);
    if (worker->greeting.has_device && worker_has_ended(worker)) {
        Buf lost = {0};
        engine_drop_worker(engine, &lost);
        if (lost.len)
            note_show(execution->frontend, "the worker process ended between cells. %s", lost.data);
        buf_free(&lost);
    }
    if (!worker->process.pid && !standby_take(&engine->standby, worker, &engine->compiler.tools,
                                              &engine->choice, execution->failure))
        return false;
    // Any spare that is left was for a program. It can end while this cell compiles.
    standby_retire(&engine->standby, &engine->standby.spare);
    return engine_await_greeting(engine, worker, execution);
}

const DeviceInfo *engine_device(Engine *engine, Execution *execution) {
    if (engine->device_name) return announce_device(engine, execution);
    Standby *standby = &engine->standby;
    if (!engine_open(engine, execution->failure) ||
        !standby_start(standby, &engine->compiler.tools, &engine->choice, execution->failure) ||
        !engine_await_greeting(engine, &standby->spare, execution))
        return NULL;
    engine_adopt_device(engine, &engine->standby.spare.greeting);
    return announce_device(engine, execution);
}

bool engine_can_observe_notebook(const Engine *engine, Execution *execution) {
    if (!execution->is_observed || !engine->device.is_gpu) return true;
    return failure_set(
        execution->failure, FAILURE_UNSUPPORTED,
        "%%access and %%trace run on the CPU executor, and this notebook's variables are on the "
        "GPU\nPut a whole program with main() under %%%%access or %%%%trace. Or %s",
        engine->worker.is_guest
            ? "restart the kernel, and set CUDACELL_DEVICE=cpu before %load_ext cudacell."
            : "run `%device cpu`, and then the cells that make the variables again.");
}

void engine_drop_worker(Engine *engine, Buf *sentence) {
    if (engine->worker.is_guest) {
        engine->guest_is_spent = true;
        buf_puts(sentence, GUEST_IS_SPENT);
        return;
    }
    bool had_python = engine->has_python;
    engine->has_python = false;
    worker_dismiss(&engine->worker);
    worker_stop(&engine->worker);
    Buf names = {0};
    variables_lose(&engine->notebook, (Generations){0}, &names);
    loaded_device_code_list_variables(&engine->loaded.device_code, &names);
    loaded_device_code_free(&engine->loaded.device_code);
    loaded_statics_free(&engine->loaded.statics);
    linked_libraries_forget_loaded(&engine->linked_libraries);
    if (names.len)
        buf_printf(sentence, "Definitions are kept, but these variables are lost: %s.", names.data);
    if (had_python)
        buf_puts(sentence, names.len ? " Python's variables are lost too."
                                     : "Definitions are kept, but Python's variables are lost.");
    buf_free(&names);
}

void engine_sweep_variables(Engine *engine, Execution *execution) {
    Frontend *frontend = execution->frontend;
    Arena arena = {0};
    Buf notes = {0};
    // A type may lack a macro that the rest of the edited cell is about to define again.
    if (!engine->notebook.edit.is_pending) variables_drop_changed(&engine->notebook, &notes);
    notes_show(frontend, &notes);
    Generations unused =
        frontend->interrupted ? (Generations){0} : lifetimes_take_unused(&engine->notebook, &arena);
    if (unused.len && engine->worker.greeting.has_device) {
        Ending ending = worker_destroy(
            &engine->worker, unused, &(Relay){frontend, &engine->compiler.labels, .arena = &arena});
        Buf lost = {0};
        if (ending.is_fatal) engine_drop_worker(engine, &lost);
        if (ending.failure)
            frontend_printf(frontend, STREAM_ERR,
                            "warning: the destructor of a replaced variable failed: %s\n%s",
                            ending.error.text.data, buf_text(&lost));
        buf_free(&lost);
    }
    arena_free(&arena);
}

void engine_end_sweep(Engine *engine, Execution *execution) {
    // After an interrupt, the next job sees to it.
    if (!engine->worker.greeting.has_device || engine->guest_is_spent ||
        execution->frontend->interrupted)
        return;
    Arena arena = {0};
    Relay relay = {execution->frontend, &engine->compiler.labels, .arena = &arena};
    if (worker_end_sweep(&engine->worker, &relay).is_fatal) {
        Buf lost = {0};
        engine_drop_worker(engine, &lost);
        note_show(execution->frontend, "the worker process ended after the sweep. %s",
                  buf_text(&lost));
        buf_free(&lost);
    }
    arena_free(&arena);
}

static bool parse_device(Str device, DeviceChoice *choice) {
    *choice = str_is(device, "cpu") ? (DeviceChoice){DEVICE_CPU, 0} : (DeviceChoice){DEVICE_GPU, 0};
    if (str_among(device, "cpu gpu")) return true;
    char *end = NULL;
    long index = strtol(device.data, &end, 10);
    choice->index = (int)index;
    return !*end && index >= 0 && index <= INT_MAX;
}

bool engine_switch_device(Engine *engine, Execution *execution, Str device, Buf *lost) {
    DeviceChoice choice;
    if (!parse_device(device, &choice))
        return failure_set(execution->failure, FAILURE_USAGE,
                           "%%device takes a GPU's number or cpu; not '%s'", device.data);
    if (!engine_open(engine, execution->failure)) return false;
    if (engine->device_name && choice.mode == engine->choice.mode &&
        choice.index == engine->choice.index)
        return true;
    if (engine->worker.is_guest)
        return failure_set(execution->failure, FAILURE_UNSUPPORTED,
                           "a Python notebook keeps its device; restart the kernel, and set "
                           "CUDACELL_DEVICE or CUDA_VISIBLE_DEVICES before %%load_ext cudacell");
    // The old worker goes only once the new one is known to work.
    WorkerLink fresh = {0};
    if (!worker_start(&fresh, &engine->compiler.tools, &choice, execution->failure) ||
        !worker_await_greeting(&fresh, execution->frontend, execution->failure)) {
        worker_stop(&fresh);
        return false;
    }
    engine_drop_worker(engine, lost);
    standby_stop(&engine->standby);
    engine->standby.spare = fresh;
    engine->choice = choice;
    free(engine->device_name);
    buf_free(&engine->unsaid_obstacle);
    engine_adopt_device(engine, &engine->standby.spare.greeting);
    BuildSettings settings = engine_settings(engine, &engine->options, execution->frontend);
    notebook_refresh(&engine->notebook, &settings.queries);
    return targets_check_options(engine, execution, &engine->options, NULL);
}

void engine_begin_cell(Engine *engine, Execution *execution, Str text) {
    engine_withdraw_options(engine, execution, text);
    BuildSettings settings = engine_settings(engine, &engine->options, execution->frontend);
    edit_begin(&engine->notebook, &settings.queries, execution->cell_id, text);
}

void engine_end_cell(Engine *engine, Execution *execution) {
    Frontend *frontend = execution->frontend;
    BuildSettings settings = engine_settings(engine, &engine->options, frontend);
    bool was_pending = engine->notebook.edit.is_pending;
    Buf notes = {0};
    edit_end(&engine->notebook, &settings.queries, !execution->skipped_code, &notes);
    notes_show(frontend, &notes);
    if (was_pending) engine_sweep_variables(engine, execution);
}

bool engine_reset(Engine *engine, Failure *failure) {
    if (engine->worker.is_guest)
        return failure_set(
            failure, FAILURE_UNSUPPORTED,
            "in a Python notebook, only a restart of the kernel forgets the C++ names");
    Buf lost = {0};
    engine_drop_worker(engine, &lost);
    kernel_history_free(&engine->kernel_history);
    notebook_free(&engine->notebook);
    nvcc_modules_free(&engine->nvcc_modules);
    options_free(&engine->options);
    option_lines_free(&engine->option_lines);
    buf_free(&lost);
    return true;
}

const Notebook *engine_notebook(const Engine *engine) {
    return &engine->notebook;
}

Source *engine_find_source(const Engine *engine, Str name) {
    return labels_find(&engine->compiler.labels, name);
}
