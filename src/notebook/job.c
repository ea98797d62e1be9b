// The path of one job: add its text to a notebook, build it, run it in a worker, keep what lasts.
// A program gets a notebook and a worker of its own, which are thrown away afterwards.
#include "notebook/engine_state.h"

#include "base/file.h"
#include "notebook/advice.h"
#include "notebook/locate.h"
#include "notebook/sanitizer.h"
#include "notebook/variables.h"
#include "source/cell.h"

#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    Engine *engine;
    Execution *execution;
    const Job *job;
    World world;
    Parts parts;
    size_t lasting_cells; // of those added, how many are the code's own
    Product product;
    bool loaded;
    json_t *reply;
} Run;

// A failure's name must outlast the message that brought it.
static const char *lasting_name(Engine *engine, Str name) {
    const char *kept = map_get(&engine->failure_names, name);
    if (kept) return kept;
    name = arena_str(&engine->compiler.tools.arena, str_slice(name, 0, 64));
    map_put(&engine->failure_names, name, name.data);
    return name.data;
}

// A template, or a set of overloads, is no value: only a macro can stand for it.
static bool names_functions(const Notebook *notebook, const JobConstant *constant) {
    const Items *items = notebook_find(notebook, SIDE_HOST, constant->value);
    return items && vec_last(items)->kind == ITEM_FUNCTION &&
           (items->len > 1 || item_specifies(vec_last(items), SPECIFIES_TEMPLATE));
}

// Not forced, so that an older template's parameter of the same name is left alone.
static bool add_function_names(Run *run) {
    Notebook *notebook = run->parts.notebook;
    Buf text = {0};
    for (size_t i = 0; i < run->job->constant_count; i++) {
        const JobConstant *constant = &run->job->constants[i];
        if (names_functions(notebook, constant))
            buf_printf(&text, "#define %.*s %.*s\n", STR_ARG(constant->name),
                       STR_ARG(constant->value));
    }
    bool ok = !text.len || notebook_add_text(notebook, &run->world, CELL_CODE, "--sweep",
                                             buf_str(&text), run->execution->failure);
    buf_free(&text);
    return ok;
}

static void write_constant(Buf *text, const Notebook *notebook, const JobConstant *constant) {
    if (names_functions(notebook, constant)) return;
    Arena arena = {0};
    Tokens value = tokens_from_text(constant->value, &arena);
    bool is_type = (token_is_builtin_type(value.begin) || token_is_system_scalar(value.begin) ||
                    notebook_kind_of((void *)notebook, constant->value) == NAME_TYPE) &&
                   !tokens_find(value, "( {");
    const char *format = macros_latest(&notebook->macros[SIDE_HOST], constant->name, NULL)
                             ? "#define %.*s %.*s\n"
                         : is_type ? "using %.*s = %.*s;\n"
                                   : "constexpr auto %.*s = %.*s;\n";
    buf_printf(text, format, STR_ARG(constant->name), STR_ARG(constant->value));
    arena_free(&arena);
}

static bool add_statement(Run *run, Span span, const Cell **cell) {
    return !span_text(span).len ||
           (*cell = notebook_add(run->parts.notebook, &run->world, CELL_STATEMENT, span,
                                 str_from(""), run->execution->failure));
}

// `macros` are directives from flags that the notebook does not have yet.
static bool add_parts(Run *run, Notebook *notebook, Str macros) {
    const Job *job = run->job;
    Failure *failure = run->execution->failure;
    Parts *parts = &run->parts;
    *parts = (Parts){.notebook = notebook, .repeated = job->repeated};
    if (macros.len &&
        !notebook_add_text(notebook, &run->world, CELL_FORCED, "flags", macros, failure))
        return false;
    if (!add_function_names(run) ||
        !(parts->code = notebook_add(notebook, &run->world, CELL_CODE, job->code,
                                     run->execution->cell_id, failure)))
        return false;
    // What was written for one setting of a sweep or a flag does not outlast it.
    run->lasting_cells =
        macros.len || job->constant_count ? 0 : notebook->cells.len - notebook->settled;
    Buf constants = {0};
    for (size_t i = 0; i < job->constant_count; i++)
        write_constant(&constants, notebook, &job->constants[i]);
    bool ok = !constants.len || notebook_add_text(notebook, &run->world, CELL_FORCED, "--sweep",
                                                  buf_str(&constants), failure);
    buf_free(&constants);
    ok = ok && add_statement(run, job->setup, &parts->setup) &&
         add_statement(run, job->check, &parts->check);
    for (size_t i = 0; ok && i < job->value_count; i++) {
        vec_push(&parts->values, notebook_add(notebook, &run->world, CELL_STATEMENT, job->values[i],
                                              str_from(""), failure));
        ok = vec_last(&parts->values) != NULL;
    }
    parts_find_declared(parts);
    return ok;
}

static bool has_main(const Run *run) {
    vec_each (item, &run->parts.code->sides[SIDE_HOST]->items)
        if (item_is_main(*item)) return true;
    return false;
}

static bool build(Run *run, const Registry *registry, bool is_last_try) {
    Execution *execution = run->execution;
    Product *product = &run->product;
    nvtxRangePushA("compile");
    bool ok =
        product_build(product, &run->parts, &run->world, registry, is_last_try, execution->failure);
    nvtxRangePop();
    if (!ok && !is_last_try) return false;
    Buf notes = {0};
    if (ok && *product->nvcc_reason && !execution->nvcc_noted)
        buf_printf(&notes, "note: built with nvcc, which is slower, for %s\n",
                   product->nvcc_reason);
    execution->nvcc_noted |= notes.len > 0;
    if (ok) advice_warnings(product, &run->parts, &notes);
    if (notes.len) execution->frontend->write(execution->frontend, STREAM_ERR, buf_str(&notes));
    buf_free(&notes);
    if (!ok && !execution->failure->name)
        advice_fail(product, &run->parts, &run->engine->compiler.labels, execution->failure);
    return ok;
}

static void complete_request(Run *run, const char *object_path) {
    const Job *job = run->job;
    json_t *request = run->product.request, *arguments = json_array();
    json_array_append_new(
        arguments,
        json_text(str_from(job->code.source->is_file ? job->code.source->name : "./cell")));
    for (size_t i = 0; job->arguments && job->arguments[i]; i++)
        json_array_append_new(arguments, json_text(str_from(job->arguments[i])));
    json_object_update_new(request,
                           json_pack("{ss so so so sI ss? sO?}", "type", "run", "object",
                                     json_text(str_from(object_path)), "label",
                                     json_text(str_from(job->code.source->name)), "arguments",
                                     arguments, "value_count", (json_int_t)job->value_count,
                                     "sanitize", job->sanitize, "instrument", job->instrument));
}

// The worker's text, with names and a place that the user knows.
static void translate(Run *run, Buf *out, Str text, const json_t *frames, const char *object_path) {
    const Labels *labels = &run->engine->compiler.labels;
    labels_translate(labels, text, out);
    locate_message(out, frames, object_path, labels, run->execution->frontend);
}

static void read_ending(Run *run, const json_t *done, Str text, const char *object_path) {
    Failure *failure = run->execution->failure;
    const json_t *warning = json_object_get(done, "warning");
    if (warning) {
        Buf said = {0};
        translate(run, &said, json_get_str(warning, "text"), json_object_get(warning, "frames"),
                  object_path);
        frontend_printf(run->execution->frontend, STREAM_ERR, "warning: %.*s\n",
                        STR_ARG(str_trim(buf_str(&said))));
        buf_free(&said);
    }
    run->reply = json_incref(json_object_get(done, "reply"));
    Str error = json_get_str(done, "error");
    if (!error.len) return;
    failure_set(failure, lasting_name(run->engine, error), "%s", "");
    translate(run, &failure->message, text, json_object_get(done, "frames"), object_path);
    if (str_is(error, "LinkError")) advice_explain_link_error(failure);
}

static void explain_death(Run *run, int status) {
    Failure *failure = run->execution->failure;
    bool is_program = run->parts.notebook->is_program;
    if (run->execution->frontend->interrupted) {
        failure_interrupted(failure);
    } else if (!is_program || status != 0) {
        failure_set(failure, WIFEXITED(status) ? "Exit" : "Crash",
                    is_program ? "the program " : "the worker process ");
        subprocess_describe_status(&failure->message, status);
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
            buf_puts(&failure->message, "; the machine may have run out of memory");
    }
}

static json_t *run_object(Run *run, WorkerLink *worker, const char *path) {
    Compiler *compiler = &run->engine->compiler;
    Product *product = &run->product;
    complete_request(run, path);
    engine_make_room(run->engine);
    labels_assign(&compiler->labels, 0, run->job->code.source);
    Buf text = {0};
    Str image = product->device.succeeded ? build_device_image(&product->device) : (Str){0};
    worker->attachment = run->job->attachment;
    compiler_pause_background(compiler, run->job->instrument != NULL);
    json_t *done = worker_exchange(worker, json_incref(product->request), image, &compiler->labels,
                                   run->execution->frontend, &text);
    compiler_pause_background(compiler, false);
    worker->attachment = NULL;
    run->loaded = !done || !json_is_false(json_object_get(done, "loaded"));
    if (done)
        read_ending(run, done, buf_str(&text), path);
    else
        explain_death(run, worker->process.status);
    buf_free(&text);
    return done;
}

// Returns the worker's last message, or NULL if there was none.
static json_t *execute(Run *run, WorkerLink *worker) {
    Failure *failure = run->execution->failure;
    // A new file each time, since the loader would hand back an object that it already has.
    char *path = compiler_scratch_path(&run->engine->compiler, ".so", failure);
    if (!path) return NULL;
    if (!file_write(path, buf_str(&run->product.host.artifact.bytes)))
        failure_set(failure, "SetupError", "cannot write %s: %s", path, strerror(errno));
    json_t *done = failure->name ? NULL : run_object(run, worker, path);
    unlink(path);
    free(path);
    return done;
}

static void finish_run(Run *run) {
    product_free(&run->product, &run->engine->compiler);
    parts_free(&run->parts);
}

static void replace_worker(Run *run) {
    Engine *engine = run->engine;
    Buf *message = &run->execution->failure->message, lost = {0};
    engine_drop_worker(engine, &lost);
    if (message->len && !str_ends(buf_str(message), "\n")) buf_putc(message, '\n');
    buf_printf(message, "The worker process was replaced. %s",
               lost.len ? lost.data : "Definitions are kept.");
    buf_free(&lost);
}

static void run_in_notebook(Run *run) {
    Engine *engine = run->engine;
    if (run->job->sanitize && engine->device.is_gpu) {
        failure_set(run->execution->failure, "Unsupported",
                    "on a GPU, %%%%sanitize needs a cell with main(); `%%device cpu` checks "
                    "notebook cells too");
        return;
    }
    engine->expects_program = false;
    if (!engine_await_worker(engine, run->execution) || !build(run, &engine->registry, true))
        return;
    json_t *done = execute(run, &engine->worker);
    Buf notes = {0};
    if (run->loaded) device_code_record(&run->product.device_code, &engine->registry, &notes);
    if (notes.len)
        run->execution->frontend->write(run->execution->frontend, STREAM_ERR, buf_str(&notes));
    if (run->lasting_cells)
        variables_record(&engine->notebook, run->parts.code,
                         &run->product.plans[SIDE_HOST].unit.run.steps,
                         json_object_get(done, "variables"));
    if (run->loaded && (!done || json_get_bool(done, "fatal"))) replace_worker(run);
    json_decref(done);
    buf_free(&notes);
}

// Whether the program names something of the notebook's that it does not define itself. With
// `declared_only`, only the names of its forward declarations count.
static bool could_import(const Run *run, bool declared_only) {
    const Notebook *program = run->parts.notebook;
    vec_each (item, &run->parts.code->sides[SIDE_HOST]->items) {
        if (declared_only && !(*item)->is_forward) continue;
        Tokens words = declared_only ? (*item)->declarator.full_name : (*item)->tokens;
        for (const Token *at = words.begin; at < words.end; at++) {
            const Items *own = definitions_find(&program->definitions[SIDE_HOST], at->text);
            if (at->kind == TOKEN_WORD && (!own || vec_last(own)->is_forward) &&
                !token_among(at, NAMELESS_ITEMS " " DIRECTIVE_ITEMS) &&
                notebook_find(program->outer, SIDE_HOST, at->text))
                return true;
        }
    }
    return false;
}

// It is tried alone first, so that a local name which the notebook also has cannot change it.
static bool build_program(Run *run) {
    Notebook *program = run->parts.notebook;
    const Registry empty = {0};
    if (!could_import(run, true)) {
        bool is_last_try = !could_import(run, false), ok = build(run, &empty, is_last_try);
        if (ok || is_last_try || run->execution->failure->name) return ok;
    }
    program->imports = program->outer;
    return build(run, &empty, true);
}

// Under compute-sanitizer, which has to start the worker itself.
static void run_checked_program(Run *run) {
    Engine *engine = run->engine;
    Frontend *frontend = run->execution->frontend;
    Failure *failure = run->execution->failure;
    Sanitizer sanitizer = {0};
    if (!sanitizer_prepare(&sanitizer, &engine->compiler, run->job->sanitize, failure)) return;
    WorkerLink worker = {.launcher = sanitizer.launcher.items};
    if (worker_start(&worker, &engine->compiler.tools, &engine->choice, failure) &&
        build_program(run)) {
        if (engine_await_greeting(engine, &worker, run->execution))
            json_decref(execute(run, &worker));
        sanitizer_conclude(&sanitizer, &worker, &engine->compiler.labels, frontend, failure);
    }
    worker_stop(&worker);
    sanitizer_free(&sanitizer);
}

static void run_as_program(Run *run) {
    Engine *engine = run->engine;
    Failure *failure = run->execution->failure;
    if (run->job->sanitize && engine->device.is_gpu) {
        run_checked_program(run);
        return;
    }
    engine->expects_program = true;
    Toolchain *tools = &engine->compiler.tools;
    WorkerLink worker = {0};
    // Started first, so that it makes its context while the code compiles. It is taken only
    // afterwards, so that a compile error does not waste it.
    if (standby_start(&engine->standby, tools, &engine->choice, failure) && build_program(run) &&
        standby_take(&engine->standby, &worker, tools, &engine->choice, failure) &&
        engine_await_greeting(engine, &worker, run->execution))
        json_decref(execute(run, &worker));
    standby_retire(&engine->standby, &worker);
}

// False if it turns out to have no main.
static bool try_as_program(Run *run) {
    Notebook program = {.is_program = true,
                        .outer = &run->engine->notebook,
                        .next_age = run->engine->notebook.next_age};
    bool ok = add_parts(run, &program, buf_str(&run->world.options->macros)),
         is_program = !ok || has_main(run);
    if (ok && is_program) run_as_program(run);
    finish_run(run);
    notebook_free(&program);
    return is_program;
}

// False if it turns out to have a main, from a header or a macro.
static bool try_in_notebook(Run *run) {
    Engine *engine = run->engine;
    Str job_macros =
        str_slice(buf_str(&run->world.options->macros), engine->options.macros.len, SIZE_MAX);
    bool ok = add_parts(run, &engine->notebook, job_macros), is_program = ok && has_main(run);
    if (ok && !is_program) run_in_notebook(run);
    finish_run(run);
    World world = engine_world(engine, &engine->options, run->execution->frontend);
    notebook_settle(&engine->notebook, &world, run->loaded ? run->lasting_cells : 0);
    engine_sweep_variables(engine, run->execution);
    return !is_program;
}

bool engine_run(Engine *engine, Execution *execution, const Job *job, json_t **reply) {
    Failure *failure = execution->failure;
    Options options;
    options_copy(&options, &engine->options);
    Run run = {.engine = engine, .execution = execution, .job = job};
    if (options_add(&options, job->flags, failure) && engine_device(engine, execution)) {
        run.world = engine_world(engine, &options, execution->frontend);
        notebook_refresh(&engine->notebook, &run.world);
        bool done = (cell_defines_main(job->code) && try_as_program(&run)) ||
                    try_in_notebook(&run) || try_as_program(&run);
        if (!done)
            failure_set(
                failure, "CompileError",
                "main() is defined by one of the notebook's macros, which do not reach a program");
    }
    if (failure->name) advice_suspect_python(job->code, failure);
    options_free(&options);
    if (reply)
        *reply = run.reply;
    else
        json_decref(run.reply);
    return !failure->name;
}
