#include "engine/executable.h"

#include "analysis/format.h"
#include "analysis/result.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/statistics.h"
#include "compile/executable_build.h"
#include "emit/emit.h"
#include "engine/command.h"
#include "engine/targets.h"
#include "render/note.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Engine *engine;
    Execution *execution;
    const ExecutableJob *job;
    DeviceInfo device;
    const char *folder; // holds the executable, and all that building it leaves
    const char *path;
    Arena arena;
} Executable;

const char *executable_profiler_obstacle(Engine *engine, const DeviceInfo *device,
                                         const char *name) {
    if (!device->is_gpu) return "needs a GPU";
    return toolchain_program(engine_toolchain(engine), name) ? NULL : "is not installed";
}

const char *executable_reason(Engine *engine, const DeviceInfo *device, const ExecutableJob *job) {
    if (job->unit_count > 1) return "several source files";
    if (job->profiler.is_required &&
        !executable_profiler_obstacle(engine, device, job->profiler.name))
        return job->profiler.name;
    Options options = {0};
    Failure refusal = {0};
    bool understood = options_add(&options, job->flags, &refusal) && !options.has_build_step;
    options_free(&options);
    failure_clear(&refusal);
    return understood ? NULL : "flags that only nvcc knows";
}

static bool file_error(const Executable *executable, const char *verb, const char *path) {
    return failure_set(executable->execution->failure, FAILURE_FILE, "cannot %s '%s': %s", verb,
                       path, strerror(errno));
}

// nvcc reads only files, so text is written to one.
static bool add_source(Executable *executable, const TranslationUnit *unit, Argv *sources) {
    if (unit->path) {
        vec_push(sources, unit->path);
        return true;
    }
    const char *path =
        arena_printf(&executable->arena, "%s/cell%zu.cu", executable->folder, sources->len).data;
    vec_push(sources, path);
    Buf text = {0};
    emit_verbatim(unit->code, &text);
    bool ok = file_write(path, buf_str(&text)) || file_error(executable, "write", path);
    buf_free(&text);
    return ok;
}

// A cell finds its libraries at run time without asking.
static void add_run_paths(Arena *arena, Argv *flags) {
    for (size_t i = 0, count = flags->len; i < count; i++) {
        Str flag = str_from(flags->items[i]);
        if (str_starts(flag, "-L") && flag.len > 2)
            vec_push(flags, arena_printf(arena, "-Xlinker=-rpath,%s", flag.data + 2).data);
    }
}

// nvcc's own default is the oldest GPU, and a cell's is the device.
static void add_default_target(Executable *executable, Argv *flags) {
    vec_each (flag, flags)
        if (options_is_architecture_flag(*flag)) return;
    const DeviceInfo *device = &executable->device;
    Arena *arena = &executable->arena;
    Target own = targets_choose(device, &(ArchitectureFlags){0});
    vec_push(flags, device->is_gpu ? target_gencode(arena, own)
                                   : arena_printf(arena, "-arch=compute_%d", own.ptx.number).data);
}

static bool build(Executable *executable) {
    const ExecutableJob *job = executable->job;
    Engine *engine = executable->engine;
    Frontend *frontend = executable->execution->frontend;
    ExecutableBuild build = {.folder = executable->folder, .output = executable->path};
    vec_each (flag, &engine_options(engine)->given)
        vec_push(&build.flags, *flag);
    argv_add(&build.flags, job->flags);
    add_default_target(executable, &build.flags);
    command_environment(engine, frontend, &executable->arena, &build.environment);
    add_run_paths(&executable->arena, &build.flags);
    bool ok = true;
    for (size_t i = 0; ok && i < job->unit_count; i++)
        ok = add_source(executable, &job->units[i], &build.sources);
    ok = ok && executable_build_run(&build, engine_toolchain(engine), frontend,
                                    executable->execution->failure);
    if (job->hidden_folder) buf_remove_all(&build.warnings, job->hidden_folder);
    if (build.warnings.len) frontend->write(frontend, STREAM_ERR, buf_str(&build.warnings));
    executable_build_free(&build);
    return ok;
}

static bool time_runs(const Executable *executable, const char *const *argv) {
    enum { RUNS = 7 };
    Execution *execution = executable->execution;
    Moments seconds = {0};
    SanitizeMode mode;
    if (!engine_sanitize_mode(&mode, execution->failure)) return false;
    // Checks that nobody asked for must not show in the times.
    const char *environment[] = {mode == SANITIZE_AUTO ? "CUDACELL_SANITIZE=off" : NULL, NULL};
    while (seconds.count < RUNS) {
        Buf output = {0};
        double start = clock_seconds();
        bool ok = command_run(executable->engine, execution,
                              (Command){{.argv = argv, .environment = environment},
                                        .subject = str_from("the program"),
                                        .captured = &output});
        moments_add(&seconds, clock_seconds() - start);
        if (!ok) buf_printf(&execution->failure->message, "\n%s", buf_text(&output));
        buf_free(&output);
        if (!ok) return false;
    }
    bool on_gpu = executable->device.is_gpu;
    frontend_printf(execution->frontend, STREAM_OUT,
                    "Wall time: %s ± %s (mean ± stdev of %d runs of the whole process%s%s)\n",
                    format_seconds(seconds.mean).text, format_seconds(moments_stdev(&seconds)).text,
                    RUNS, on_gpu ? "" : "; ", on_gpu ? "" : result_cpu_label);
    return true;
}

static void add_profiler(Engine *engine, const OutsideProfiler *profiler, Argv *argv) {
    vec_push(argv, toolchain_program(engine_toolchain(engine), profiler->name));
    argv_add(argv, profiler->arguments);
    // Alone, nsys takes the program for a command of its own.
    if (strcmp(profiler->name, "nsys") == 0 && !*profiler->arguments)
        argv_add(argv, (const char *[]){"profile", "--stats=true", NULL});
}

static bool run(const Executable *executable) {
    const ExecutableJob *job = executable->job;
    const char *profiler = job->profiler.name;
    Argv argv = {0};
    if (profiler) add_profiler(executable->engine, &job->profiler, &argv);
    vec_push(&argv, executable->path);
    argv_add(&argv, job->arguments);
    vec_push(&argv, NULL);
    Command once = {{.argv = argv.items, .input = true, .terminal = true},
                    .subject = str_from(profiler ? profiler : "the program"),
                    .is_program = !profiler};
    bool ok = job->is_timed ? time_runs(executable, argv.items)
                            : command_run(executable->engine, executable->execution, once);
    vec_free(&argv);
    return ok;
}

static bool check_tools(Engine *engine, const DeviceInfo *device, const char *profiler,
                        const char *reason, Failure *failure) {
    if (!engine_toolchain(engine)->nvcc)
        return failure_set(failure, FAILURE_SETUP,
                           "nvcc is needed for %s, and was not found; " REMEDY_NVCC, reason);
    const char *obstacle = profiler ? executable_profiler_obstacle(engine, device, profiler) : NULL;
    return !obstacle ||
           failure_set(failure, FAILURE_UNSUPPORTED,
                       "a program with %s is profiled by %s, which %s", reason, profiler, obstacle);
}

bool executable_run(Engine *engine, Execution *execution, const ExecutableJob *job) {
    const DeviceInfo *device = engine_device(engine, execution);
    if (!device) return false;
    const char *reason = executable_reason(engine, device, job);
    if (!check_tools(engine, device, job->profiler.name, reason, execution->failure)) return false;
    char *folder = engine_scratch_path(engine, "", execution->failure);
    if (!folder) return false;
    Executable executable = {engine, execution, job, *device, .folder = folder};
    executable.path = arena_printf(&executable.arena, "%s/program", folder).data;
    note_show(execution->frontend, "built with nvcc, which is slower, for %s", reason);
    bool ok = (mkdir(folder, 0700) == 0 || file_error(&executable, "make", folder)) &&
              build(&executable) && run(&executable);
    file_remove_tree(folder);
    free(folder);
    arena_free(&executable.arena);
    return ok;
}
