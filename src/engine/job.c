// The path of one job, as a list of calls:
//
//     job_cells_read    its text becomes cells on trial, and it is a notebook cell or a program
//     job_build         what those reach is compiled, and a request for the worker is filled
//     worker_run        a worker loads and runs it, while its output is relayed
//     notebook_settle   what lasts is kept, and the rest is taken back
#include "engine/engine_state.h"
#include "engine/removed.h"

#include "base/file.h"
#include "cpu/model.h"
#include "engine/advice.h"
#include "engine/check_mode.h"
#include "engine/device_addresses.h"
#include "engine/device_variables.h"
#include "engine/ending.h"
#include "engine/handover.h"
#include "engine/held_kernels.h"
#include "engine/linked_libraries.h"
#include "engine/listing.h"
#include "engine/needy_headers.h"
#include "engine/python_job.h"
#include "engine/sanitizer.h"
#include "engine/stages.h"
#include "engine/swept_names.h"
#include "engine/swept_resources.h"
#include "engine/targets.h"
#include "notebook/edit.h"
#include "notebook/failed_edits.h"
#include "notebook/variables.h"
#include "render/note.h"

#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

typedef struct {
    Engine *engine;
    Execution *execution;
    const Job *job;
    BuildSettings settings;
    SanitizeMode mode; // the notebook's
    Checks checks;     // this job's
    JobCells cells;
    JobBuild built;
    Ending ending;
    Arena *arena; // holds the ending
} Run;

static void tell(const Run *run, Buf *notes) {
    notes_show(run->execution->frontend, notes);
}

static void warn(const Run *run, Buf *warnings) {
    Frontend *frontend = run->execution->frontend;
    if (warnings->len) frontend->write(frontend, STREAM_ERR, buf_str(warnings));
    buf_free(warnings);
}

static bool names_lost_variable(const Run *run) {
    vec_each (error, &run->built.diagnostics) {
        const NotebookVariable *variable =
            error->token ? notebook_variable(run->cells.notebook, error->token->text) : NULL;
        if (error->is_error && variable && variable->state == VARIABLE_LOST) return true;
    }
    return false;
}

static bool compile(Run *run, const WorkerContents *loaded) {
    Failure *failure = run->execution->failure;
    nvtxRangePushA("compile");
    SlowBuild slow;
    slow_build_begin(&slow, run->settings.frontend, &run->execution->slow_builds);
    BuildSettings settings = run->settings;
    settings.frontend = &slow.frontend;
    bool ok = job_build(&run->built, &run->cells, &settings, loaded, failure);
    // Older code that no longer compiles must not stop this cell.
    if (!ok && run->cells.renewals.len && (!failure->kind || failure->kind == FAILURE_COMPILE)) {
        failure_clear(failure);
        run->cells.renewals.len = 0;
        ok = job_build(&run->built, &run->cells, &settings, loaded, failure);
    }
    slow_build_end(&slow);
    nvtxRangePop();
    if (!ok && !failure->kind)
        advice_fail(&run->built, &run->cells, &run->engine->compiler.labels, failure);
    if (!ok && run->job->use) run->job->use->lost_variables = names_lost_variable(run);
    return ok;
}

// For -Xptxas -v. ptxas is asked apart, as a build may come from the cache or make no cubin.
static bool show_resources(const Run *run) {
    const BuildSettings *settings = &run->settings;
    Str ptx = (run->built.device.started ? &run->built.device : &run->built.host)->output.ptx;
    if (!settings->options->shows_resources || !str_contains(ptx, ".entry")) return true;
    Build build = {0};
    buf_add(&build.input.code, ptx);
    Options options = *settings->options;
    options.relocatable = run->built.device_code.is_relocatable;
    bool ok = assemble(settings->compiler, &build, &options, settings->target, settings->frontend,
                       run->execution->failure);
    Buf said = {0};
    if (ok) listing_spell_symbols(&said, build.output.log);
    warn(run, &said);
    build_free(settings->compiler, &build);
    return ok;
}

static bool build(Run *run, const WorkerContents *loaded) {
    Execution *execution = run->execution;
    const JobBuild *built = &run->built;
    if (!compile(run, loaded)) return false;
    swept_names_describe(run->job, &run->cells, built);
    if (run->job->wants_resources)
        swept_resources_find(run->job->use, &run->cells, built, &run->settings);
    Buf notes = {0};
    if (*built->nvcc_reason && !execution->nvcc_noted)
        buf_printf(&notes, "note: built with nvcc, which is slower, for %s\n", built->nvcc_reason);
    execution->nvcc_noted |= notes.len > 0;
    size_t length = notes.len;
    if (!execution->removed_noted && run->engine->compiler.tools.cuda.version >= 13000)
        removed_write_note(&notes, run->job->code);
    execution->removed_noted |= notes.len > length;
    advice_notes(&run->cells, &notes);
    tell(run, &notes);
    Buf warnings = {0};
    advice_warnings(built, &run->cells, &warnings);
    // -Xptxas -v shows them among all that ptxas says.
    if (!run->settings.options->shows_resources) {
        listing_write_warnings(&warnings, built->device.output.log);
        listing_write_warnings(&warnings, built->host.output.log);
    }
    if (warnings.len && run->cells.is_sweep_point) {
        uint64_t hash = str_hash(buf_str(&warnings), 1);
        if (hash == execution->last_warnings) buf_free(&warnings);
        execution->last_warnings = hash;
    }
    warn(run, &warnings);
    return show_resources(run);
}

static RunRequest make_request(const Run *run, const char *object_path) {
    const Job *job = run->job;
    const Source *source = job->code.source;
    RunRequest request = run->built.request;
    request.label = str_from(source->name);
    request.object_path = str_from(object_path);
    request.checks = run->checks;
    request.flushes_on_host = options_flush_on_host(run->settings.options);
    request.measure = job->measure;
    request.is_binding = job->is_binding;
    request.is_sweep_point = run->cells.is_sweep_point;
    if (request.is_sweep_point && !request.is_program && !run->engine->worker.is_guest)
        request.handover_path = arena_printf(run->arena, "%s.handover", object_path);
    list_push(run->arena, &request.arguments, str_from(source->is_file ? source->name : "./cell"));
    for (size_t i = 0; job->arguments && job->arguments[i]; i++)
        list_push(run->arena, &request.arguments, str_from(job->arguments[i]));
    return request;
}

static void report_ending(const Run *run, const char *object_path) {
    const Ending *ending = &run->ending;
    Failure *failure = run->execution->failure;
    ending_report(&(EndingReader){run->engine, run->cells.notebook, object_path}, ending, run->mode,
                  run->execution);
    if (ending->failure == FAILURE_CUDA && !ending->error.frames.len)
        device_addresses_hint(&run->built.device_code, &run->built.plans[SIDE_HOST].reach,
                              &failure->message);
}

static void run_object(Run *run, WorkerLink *worker, const char *path) {
    Compiler *compiler = &run->engine->compiler;
    engine_make_room(run->engine);
    labels_assign(&compiler->labels, 0, run->job->code.source);
    Relay relay = {run->execution->frontend, &compiler->labels, run->job->events,
                   .arena = run->arena};
    compiler_pause_background(compiler, run->job->measure.instrument != INSTRUMENT_NONE);
    run->ending = worker_run(worker, make_request(run, path), &relay);
    compiler_pause_background(compiler, false);
    report_ending(run, path);
}

static void execute(Run *run, WorkerLink *worker) {
    Failure *failure = run->execution->failure;
    // A new file each time, since the loader would hand back an object that it already has.
    char *path = compiler_scratch_path(&run->engine->compiler, ".so", failure);
    if (!path) return;
    if (file_write(path, run->built.host.output.binary))
        run_object(run, worker, path);
    else
        failure_set(failure, FAILURE_SETUP, "cannot write %s: %s", path, strerror(errno));
    // A binding's gives the lines of later faults, and the worker removes it.
    if (!run->job->is_binding || failure->kind) unlink(path);
    free(path);
}

// Once for a cell, which a sweep makes many jobs of.
static void note_older_code(const Run *run) {
    if (run->execution->older_code_noted) return;
    Buf notes = {0};
    const Notebook *notebook = &run->engine->notebook;
    failed_edits_note(notebook, &run->built.plans[SIDE_HOST].unit.run.steps, &notes);
    macros_note_ended(&notes, &notebook->macros[SIDE_HOST], &notebook->cells, run->cells.code,
                      SIDE_HOST);
    run->execution->older_code_noted = notes.len > 0;
    tell(run, &notes);
}

static void record_definitions(const Run *run) {
    KernelHistory *history = &run->engine->kernel_history;
    const Notebook *notebook = run->cells.notebook;
    if (run->cells.is_sweep_point) return;
    kernel_history_record(history, notebook, &run->built.device, run->settings.target.ptx);
    kernel_history_record(history, notebook, &run->built.foreign, run->settings.foreign.ptx);
}

static void replace_worker(const Run *run) {
    const Handover *saved = &run->ending.handover;
    if (saved->path.len && handover_replace_worker(run->engine, run->execution, saved)) return;
    if (!saved->path.len) ending_replace_worker(run->engine, run->execution->failure);
    if (run->job->use) run->job->use->lost_variables = true;
}

static void run_built(Run *run) {
    Engine *engine = run->engine;
    if (run->cells.kind == JOB_CELL && !run->cells.is_sweep_point)
        callbacks_update(&engine->loaded.statics.callbacks, &run->built.plans[SIDE_HOST],
                         &run->built.statics.notes);
    tell(run, &run->built.statics.notes);
    execute(run, &engine->worker);
    if (run->ending.failure == FAILURE_LINK && !run->ending.is_loaded &&
        job_cells_leave_out_unused(&run->cells)) {
        failure_clear(run->execution->failure);
        if (!compile(run, &engine->loaded)) return;
        execute(run, &engine->worker);
    }
    Buf notes = {0};
    if (run->ending.is_loaded) {
        run->cells.renewals.len = 0;
        if (!run->cells.is_sweep_point)
            statics_record(&engine->loaded.statics, &run->built.statics,
                           run->ending.is_initialized);
        if (run->built.device_code.is_from_nvcc && run->cells.lasting)
            nvcc_modules_record(&engine->nvcc_modules, &run->built.device_code,
                                run->built.host.output.ptx);
        record_definitions(run);
        device_code_record(&run->built.device_code, &engine->loaded.device_code, &notes);
        device_variables_note_initializers(&run->built.device_code, &run->built.plans[SIDE_HOST],
                                           &engine->loaded.device_code, &notes);
        held_kernels_record(&run->built.device_code, &run->built.plans[SIDE_HOST], &run->ending,
                            &engine->loaded.device_code, &notes);
    }
    tell(run, &notes);
    if (run->cells.lasting)
        variables_record(&engine->notebook, run->cells.code, &run->built.plans[SIDE_HOST].unit.run,
                         &run->ending);
    if (run->ending.is_fatal) replace_worker(run);
}

static void refuse_stages(Failure *failure, const Item *cause) {
    token_fail(failure, cause->tokens.begin,
               "'%.*s' %s, which cannot be done under this magic; declare that variable in an "
               "earlier cell",
               STR_ARG(cause->declarator.name ? cause->declarator.name->text : cause->name),
               cause->kind == ITEM_VARIABLE
                   ? "replaces a variable that a lambda of the same cell uses"
                   : "is initialised from a variable of the same cell");
}

static void run_in_stages(Run *run, const Item *second) {
    Failure *failure = run->execution->failure;
    for (const Item *first = NULL, *next = second; !failure->kind;) {
        stages_select(&run->cells, first, next);
        if (compile(run, &run->engine->loaded)) run_built(run);
        if (!(first = next)) return;
        stages_select(&run->cells, first, NULL);
        next = stages_find_next(&run->cells).first;
    }
}

static void run_in_notebook(Run *run) {
    Engine *engine = run->engine;
    if (run->job->check_with && engine->device.is_gpu) {
        failure_set(run->execution->failure, FAILURE_UNSUPPORTED,
                    "on a GPU, %%%%sanitize needs a cell with main(); `%%device cpu` checks "
                    "notebook cells too");
        return;
    }
    if (!engine_can_observe_notebook(engine, run->execution)) return;
    if (run->execution->is_exercise && engine->device.is_gpu)
        note_show(run->execution->frontend, "on a GPU, only a test with main() finds races");
    engine->expects_program = false;
    // A cell with stages is built whole too, so that none of it runs if any of it does not compile.
    if (!engine_await_worker(engine, run->execution) || !build(run, &engine->loaded)) return;
    note_older_code(run);
    LinkedLibraries *linked = &engine->linked_libraries;
    if (run->built.plans[SIDE_HOST].unit.run.steps.len)
        archive_set_note(&linked->archives_in_worker, &linked->archives, &run->cells.notes);
    tell(run, &run->cells.notes);
    NextStage second = stages_find_next(&run->cells);
    if (second.first && run->job->measure.instrument == INSTRUMENT_NONE && run->cells.lasting)
        run_in_stages(run, second.first);
    else if (second.cause)
        refuse_stages(run->execution->failure, second.cause);
    else
        run_built(run);
}

// A program's worker has no device code to begin with.
static const WorkerContents nothing_loaded;

// Under compute-sanitizer, which has to start the worker itself, and has one check for each run.
static void run_checked_program(Run *run) {
    Engine *engine = run->engine;
    Frontend *frontend = run->execution->frontend;
    Failure *failure = run->execution->failure;
    for (int left = run->job->check_with; left && !failure->kind; left &= left - 1) {
        Sanitizer sanitizer = {0};
        if (!sanitizer_prepare(&sanitizer, &engine->compiler, check_name(left & -left), failure))
            return;
        WorkerLink worker = {.launcher = sanitizer.launcher.items};
        if (worker_start(&worker, &engine->compiler.tools, &engine->choice, failure) &&
            (left != run->job->check_with || build(run, &nothing_loaded))) {
            if (engine_await_greeting(engine, &worker, run->execution)) execute(run, &worker);
            sanitizer_conclude(&sanitizer, &worker, &engine->compiler.labels, frontend, failure);
        }
        worker_stop(&worker);
        sanitizer_free(&sanitizer);
    }
}

// In a notebook that has a GPU. Macros may depend on the device, so the text is read again.
static void run_program_on_executor(Run *run, Str new_macros) {
    Engine *engine = run->engine;
    Frontend *frontend = run->execution->frontend;
    Failure *failure = run->execution->failure;
    const Options *options = run->settings.options;
    Target target = target_for_device(&options->architectures, false, DEVICE_ARCHITECTURE);
    run->settings = settings_make(&engine->compiler, options, target, frontend);
    job_cells_free(&run->cells);
    WorkerLink worker = {0};
    if (job_cells_read(&run->cells, run->job, &engine->notebook, new_macros, &run->settings,
                       run->execution) &&
        worker_start(&worker, &engine->compiler.tools, &(DeviceChoice){DEVICE_CPU, 0}, failure) &&
        build(run, &nothing_loaded) && worker_await_greeting(&worker, frontend, failure)) {
        if (run->execution->is_observed)
            note_show(frontend,
                      "this program runs on the CPU executor, which can show its threads");
        execute(run, &worker);
    }
    worker_stop(&worker);
}

static void run_as_program(Run *run) {
    Engine *engine = run->engine;
    Failure *failure = run->execution->failure;
    if (run->job->check_with && engine->device.is_gpu) {
        run_checked_program(run);
        return;
    }
    engine->expects_program = true;
    Toolchain *tools = &engine->compiler.tools;
    WorkerLink worker = {0};
    // Started first, so that it makes its context while the code compiles. It is taken only
    // afterwards, so that a compile error does not waste it.
    if (standby_start(&engine->standby, tools, &engine->choice, failure) &&
        build(run, &nothing_loaded) &&
        standby_take(&engine->standby, &worker, tools, &engine->choice, failure) &&
        engine_await_greeting(engine, &worker, run->execution))
        execute(run, &worker);
    standby_retire(&engine->standby, &worker);
}

// The statement or declaration at which lasting code stopped, or NULL. When the worker is lost, so
// are all the variables, and nothing can be at odds with them.
static const Item *failed_step(const Run *run) {
    const Routine *routine = &run->built.plans[SIDE_HOST].unit.run;
    const Ending *ending = &run->ending;
    bool stopped = ending->failure && ending->is_loaded && !ending->is_fatal &&
                   routine->keeps_variables && ending->steps_done < routine->steps.len;
    // A renewal comes before the cell's own steps.
    for (size_t i = ending->steps_done; stopped && run->cells.lasting && i < routine->steps.len;
         i++)
        if (routine->steps.items[i]->age == run->cells.code->age) return routine->steps.items[i];
    return NULL;
}

static void settle(Run *run, size_t kept, const Item *failed, bool is_meant_to_last) {
    Engine *engine = run->engine;
    Notebook *notebook = &engine->notebook;
    BuildSettings lasting = engine_settings(engine, &engine->options, run->execution->frontend);
    Buf notes = {0};
    if (failed)
        notebook_cut_cell(notebook, &lasting.queries, failed->age, failed->position, &notes);
    tell(run, &notes);
    notebook_settle(notebook, &lasting.queries, kept);
    Span code = run->job->code;
    run->execution->skipped_code |= is_meant_to_last && !kept;
    // What follows the next magic line will not run either.
    if (is_meant_to_last && !kept)
        failed_edits_record(notebook, (Span){code.source, code.start, code.source->text.len});
    engine_sweep_variables(engine, run->execution);
}

static void prepare_libraries(Run *run, Options *options) {
    Engine *engine = run->engine;
    const LoadedStatics *statics = &engine->loaded.statics;
    bool is_cell = run->cells.kind == JOB_CELL,
         is_edited = statics->library_edits != engine->compiler.libraries.edits;
    if (is_cell && !run->job->is_binding)
        registrations_plan_renewals(&statics->registrations, &run->cells, is_edited,
                                    &run->settings.queries);
    Strs lost = {0};
    if (is_cell && options->link.len)
        registrations_list_lost(&statics->registrations, &run->cells, is_edited, &lost);
    linked_libraries_pin(&engine->linked_libraries, &run->cells, &lost, options, &run->settings);
    vec_free(&lost);
}

static void run_job(Run *run, Options *options) {
    Engine *engine = run->engine;
    Str new_macros =
        str_slice(buf_str(&run->settings.options->macros), engine->options.macros.len, SIZE_MAX);
    notebook_refresh(&engine->notebook, &run->settings.queries);
    bool is_read = job_cells_read(&run->cells, run->job, &engine->notebook, new_macros,
                                  &run->settings, run->execution),
         is_cell = run->cells.kind == JOB_CELL;
    if (is_read) prepare_libraries(run, options);
    if (is_read && run->job->builds_only)
        build(run, is_cell ? &engine->loaded : &nothing_loaded);
    else if (is_read && is_cell)
        run_in_notebook(run);
    else if (is_read && engine->device.is_gpu && execution_needs_executor(run->execution))
        run_program_on_executor(run, new_macros);
    else if (is_read)
        run_as_program(run);
    size_t kept = run->ending.is_loaded ? run->cells.lasting : 0;
    const Item *failed = is_cell ? failed_step(run) : NULL;
    bool reads_again = run->execution->failure->kind == FAILURE_COMPILE && is_read && !kept &&
                       needy_headers_find(&run->built, &run->cells);
    job_build_free(&run->built, &engine->compiler);
    job_cells_free(&run->cells);
    if (is_cell)
        settle(run, kept, failed, !reads_again && !new_macros.len && !run->job->constant_count);
    if (!reads_again) return;
    failure_clear(run->execution->failure);
    run_job(run, options);
}

// Only a new process can load the library again.
static bool leave_overwritten_library(Engine *engine, Execution *execution) {
    bool is_guest = engine->worker.is_guest;
    LinkedLibrary *library = linked_libraries_find_overwritten(
        &engine->linked_libraries, is_guest ? getppid() : engine->worker.process.pid);
    if (!library) return true;
    static const char advice[] = "Next time, remove the old file before you copy the new one.";
    if (is_guest)
        return failure_set(execution->failure, FAILURE_LINK,
                           "%s was written over while it was loaded: restart Jupyter's kernel. %s",
                           library->path, advice);
    Buf lost = {0};
    engine_drop_worker(engine, &lost);
    note_show(execution->frontend,
              "%s was written over while it was loaded, so the worker process starts again. %s%s%s",
              library->path, buf_text(&lost), lost.len ? " " : "", advice);
    library->linked = (struct stat){0};
    buf_free(&lost);
    return true;
}

bool engine_run(Engine *engine, Execution *execution, const Job *job, Measurement *measurement) {
    Failure *failure = execution->failure;
    Arena scratch = {0};
    Options options;
    options_copy(&options, &engine->options);
    options.keeps_names = execution->is_observed;
    Run run = {.engine = engine,
               .execution = execution,
               .job = job,
               .arena = measurement ? job->arena : &scratch};
    if (engine_sanitize_mode(&run.mode, failure) &&
        options_add(&options, execution->flags, failure) && engine_device(engine, execution) &&
        targets_check_options(engine, execution, &options, &engine->options) &&
        (job->is_binding || leave_overwritten_library(engine, execution))) {
        run.settings = engine_settings(engine, &options, execution->frontend);
        if (options.link.len)
            library_index_refresh(&engine->compiler.libraries, run.settings.queries.search);
        run.checks = check_mode_apply(run.mode, job);
        check_mode_note_limits(engine, execution, run.mode, job);
        if (execution->python)
            run.ending = python_job_run(engine, execution, job, run.checks, run.arena);
        else
            run_job(&run, &options);
    }
    if (job->check_with && !failure->kind)
        check_mode_note_clean(engine, execution->frontend, job, run.ending.has_launched);
    if (failure->kind && !execution->python) advice_suspect_python(job->code, failure);
    if (measurement) *measurement = run.ending.measurement;
    options_free(&options);
    arena_free(&scratch);
    return !failure->kind;
}
