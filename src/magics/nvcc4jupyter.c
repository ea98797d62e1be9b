// %%cuda and %cuda_group_run, for notebooks written for nvcc4jupyter (docs/nvcc4jupyter.md). One
// source file is run as any cell is. Several files, a flag that only nvcc knows or one of NVIDIA's
// profilers need a real executable, which nvcc then builds.
#include "analysis/format.h"
#include "analysis/result.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/statistics.h"
#include "magics/groups.h"
#include "magics/path.h"
#include "magics/shell.h"

#include <sys/stat.h>

typedef struct {
    MagicCall *call;
    GroupFiles files;
    Argv flags;                   // ends in NULL
    const char **profiler_flags;  // likewise
    const char *profiler;         // "ncu" or "nsys"
    bool times, profiles, on_gpu; // -t wins over -p, as it does in nvcc4jupyter
} Program;

static void add_words(Argv *list, const char *const *words) {
    for (; *words; words++)
        vec_push(list, *words);
}

static const char **option_words(MagicCall *call, const char *option) {
    const GivenOption *given = magic_option(call, option);
    return magic_words(call, given ? given->value : str_from(""));
}

static bool read_options(Program *program) {
    MagicCall *call = program->call;
    const GivenOption *profiler = magic_option(call, "-l");
    if (profiler && !str_among(profiler->value, "ncu nsys"))
        return magic_usage_error(call, "--profiler takes ncu or nsys; not '%s'",
                                 profiler->value.data);
    program->profiler = profiler ? profiler->value.data : "ncu";
    program->times = magic_option(call, "-t") != NULL;
    program->profiles = !program->times && magic_option(call, "-p");
    const char **flags = option_words(call, "-c");
    if (!flags || !(program->profiler_flags = option_words(call, "-a"))) return false;
    add_words(&program->flags, flags);
    vec_each (flag, &program->files.header_flags)
        vec_push(&program->flags, *flag);
    vec_push(&program->flags, NULL);
    const DeviceInfo *device = engine_device(call->engine, call->execution);
    program->on_gpu = device && device->is_gpu;
    return device != NULL;
}

// NULL when it is not installed, or has no GPU to look at.
static const char *find_profiler(const Program *program) {
    return program->on_gpu
               ? toolchain_program(engine_toolchain(program->call->engine), program->profiler)
               : NULL;
}

static const char *profiler_obstacle(const Program *program) {
    return program->on_gpu ? "is not installed" : "needs a GPU";
}

static bool names_profiler(const Program *program) {
    return program->profiles &&
           (magic_option(program->call, "-l") || magic_option(program->call, "-a"));
}

// NULL when a cell will do.
static const char *why_nvcc_is_needed(const Program *program) {
    if (program->files.sources.len + program->call->is_cell > 1) return "several source files";
    if (names_profiler(program) && find_profiler(program)) return program->profiler;
    Options options = {0};
    Failure refusal = {0};
    bool understood = options_add(&options, program->flags.items, &refusal);
    options_free(&options);
    failure_clear(&refusal);
    return understood ? NULL : "flags that only nvcc knows";
}

static bool run_as_cell(const Program *program, Span code) {
    MagicCall *call = program->call;
    if (!program->times && !program->profiles)
        return engine_run(call->engine, call->execution,
                          &(Job){.code = code, .flags = program->flags.items}, NULL);
    if (names_profiler(program))
        frontend_printf(call->execution->frontend, STREAM_ERR,
                        "note: %s %s, so this is %%%%profile's report\n", program->profiler,
                        profiler_obstacle(program));
    MagicCall measuring = *call;
    measuring.options.len = 0;
    measuring.is_cell = true;
    measuring.body = code;
    measuring.flags = program->flags.items;
    return magic_find(str_from(program->times ? "benchmark" : "profile"))->run(&measuring);
}

static bool run_file_as_cell(const Program *program, const char *path) {
    Source *source = source_read(path);
    bool ok = source ? run_as_cell(program, span_whole(source))
                     : magic_file_error(program->call, "read", path);
    source_release(source);
    return ok;
}

static bool write_cell(MagicCall *call, const char *path) {
    Span body = call->body;
    Buf text = {0};
    buf_printf(&text, "#line %u \"%s\"\n", source_position(body.source, body.start).line,
               body.source->name);
    buf_add(&text, span_text(body));
    bool ok = file_write(path, buf_str(&text)) || magic_file_error(call, "write", path);
    buf_free(&text);
    return ok;
}

static bool compile(const Program *program, const char *folder, const char *executable) {
    MagicCall *call = program->call;
    Failure *failure = call->execution->failure;
    const Toolchain *tools = engine_toolchain(call->engine);
    const char *cell = call->is_cell ? arena_printf(call->arena, "%s/cell.cu", folder).data : NULL;
    if (cell && !write_cell(call, cell)) return false;
    Argv command = {0};
    add_words(&command,
              (const char *[]){tools->nvcc, "-o", executable, "-Wno-deprecated-gpu-targets", NULL});
    vec_each (flag, &engine_options(call->engine)->given)
        vec_push(&command, *flag);
    add_words(&command, program->flags.items);
    vec_each (source, &program->files.sources)
        vec_push(&command, *source);
    add_words(&command, (const char *[]){cell, NULL});
    vec_push(&command, NULL);
    // Its temporary files must go when it is interrupted.
    const char *environment[] = {arena_printf(call->arena, "TMPDIR=%s", folder).data, NULL};
    Buf log = {0};
    bool ok = shell_run(call, (SubprocessSpec){.argv = command.items, .environment = environment},
                        str_from("nvcc"), &log);
    group_files_shorten(&program->files, &log);
    if (ok && log.len)
        call->execution->frontend->write(call->execution->frontend, STREAM_ERR, buf_str(&log));
    if (!ok && log.len && !call->execution->frontend->interrupted)
        failure_set(failure, FAILURE_COMPILE, "%s", log.data);
    buf_free(&log);
    vec_free(&command);
    return ok;
}

static bool time_executable(const Program *program, const char *executable) {
    enum { RUNS = 7 };
    MagicCall *call = program->call;
    Moments seconds = {0};
    while (seconds.count < RUNS) {
        Buf output = {0};
        double start = clock_seconds();
        bool ok = shell_run(call, (SubprocessSpec){.argv = (const char *[]){executable, NULL}},
                            str_from("the program"), &output);
        moments_add(&seconds, clock_seconds() - start);
        if (!ok) buf_printf(&call->execution->failure->message, "\n%s", buf_text(&output));
        buf_free(&output);
        if (!ok) return false;
    }
    frontend_printf(call->execution->frontend, STREAM_OUT,
                    "Wall time: %s ± %s (mean ± stdev of %d runs of the whole process%s%s)\n",
                    format_seconds(seconds.mean).text, format_seconds(moments_stdev(&seconds)).text,
                    RUNS, program->on_gpu ? "" : "; ", program->on_gpu ? "" : result_cpu_label);
    return true;
}

static bool run_executable(const Program *program, const char *executable) {
    if (program->times) return time_executable(program, executable);
    Argv command = {0};
    if (program->profiles) {
        vec_push(&command, find_profiler(program));
        // Alone, nsys takes the program for a command of its own.
        bool lacks_command = strcmp(program->profiler, "nsys") == 0 && !*program->profiler_flags;
        add_words(&command, lacks_command ? (const char *[]){"profile", "--stats=true", NULL}
                                          : program->profiler_flags);
    }
    vec_push(&command, executable);
    vec_push(&command, NULL);
    bool ok = shell_run(program->call, (SubprocessSpec){.argv = command.items, .terminal = true},
                        str_from(program->profiles ? program->profiler : "the program"), NULL);
    vec_free(&command);
    return ok;
}

static bool run_with_nvcc(const Program *program, const char *reason) {
    MagicCall *call = program->call;
    Failure *failure = call->execution->failure;
    if (!engine_toolchain(call->engine)->nvcc)
        return failure_set(failure, FAILURE_SETUP,
                           "nvcc is needed for %s, and was not found; " REMEDY_NVCC, reason);
    if (program->profiles && !find_profiler(program))
        return failure_set(failure, FAILURE_UNSUPPORTED,
                           "a program with %s is profiled by %s, which %s", reason,
                           program->profiler, profiler_obstacle(program));
    char *folder = engine_scratch_path(call->engine, "", failure);
    if (!folder) return false;
    const char *executable = arena_printf(call->arena, "%s/program", folder).data;
    frontend_printf(call->execution->frontend, STREAM_ERR,
                    "note: built with nvcc, which is slower, for %s\n", reason);
    bool ok = (mkdir(folder, 0700) == 0 || magic_file_error(call, "make", folder)) &&
              compile(program, folder, executable) && run_executable(program, executable);
    file_remove_tree(folder);
    free(folder);
    return ok;
}

// `group` is NULL for a cell.
static bool run_program(MagicCall *call, const char *group) {
    Program program = {.call = call};
    bool ok = group_files_find(call, group, &program.files) && read_options(&program);
    if (ok) {
        const char *reason = why_nvcc_is_needed(&program);
        ok = reason  ? run_with_nvcc(&program, reason)
             : group ? run_file_as_cell(&program, program.files.sources.items[0])
                     : run_as_cell(&program, call->body);
    }
    if (!ok) group_files_shorten(&program.files, &call->execution->failure->message);
    group_files_free(&program.files);
    vec_free(&program.flags);
    return ok;
}

static bool run_cell(MagicCall *call) {
    Str extra = str_trim(span_text(call->rest));
    if (extra.len)
        return magic_usage_error(call, "unexpected '%.*s'; write compiler flags as -c \"FLAGS\"",
                                 STR_ARG(extra));
    return run_program(call, NULL);
}

static bool run_group(MagicCall *call) {
    const char *group = group_argument(call);
    return group && run_program(call, group);
}

#define RUN_OPTIONS                                                                                \
    {"-t --timeit", NULL, "Time the program, as %%benchmark does."},                               \
        {"-p --profile", NULL, "Profile it: as %%profile does, or with the tool of -l and -a."},   \
        {"-l --profiler", "ncu|nsys", "With -p, which of NVIDIA's profilers to use."},             \
        {"-a --profiler-args", "ARGS", "With -p, the profiler's arguments, in quotes."}, {         \
        "-c --compiler-args", "FLAGS", "nvcc flags for this build, in quotes."                     \
    }

const Magic magic_cuda = {
    .name = "cuda cu",
    .forms = MAGIC_CELL,
    .help = "Build and run the cell as a program, as in nvcc4jupyter.\n"
            "A cell that defines main needs no magic here.",
    .options = (const MagicOption[]){RUN_OPTIONS, {0}},
    .run = run_cell,
};

const Magic magic_cuda_group_run = {
    .name = "cuda_group_run",
    .forms = MAGIC_LINE,
    .help = "Build and run the files of a group, as in nvcc4jupyter.",
    .options = (const MagicOption[]){GROUP_OPTION, RUN_OPTIONS, {0}},
    .run = run_group,
};
