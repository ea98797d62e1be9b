// Magics that run code, or set how it is built and where it runs.
#include "magics/magic.h"

#include "magics/path.h"
#include "magics/script.h"
#include "render/note.h"
#include "source/cell.h"

#include <glob.h>
#include <unistd.h>

// As a shell would, for `%run src/*.cu`.
static const char **expand_files(MagicCall *call, const char **files) {
    List(const char *) paths = {0};
    for (; *files; files++) {
        const char *path = magic_expand_home(call, *files);
        glob_t found = {0};
        if (access(path, F_OK) == 0 || glob(path, 0, NULL, &found))
            list_push(call->arena, &paths, path);
        for (size_t i = 0; i < found.gl_pathc; i++)
            list_push(call->arena, &paths,
                      arena_str(call->arena, str_from(found.gl_pathv[i])).data);
        globfree(&found);
    }
    list_push(call->arena, &paths, NULL);
    return paths.items;
}

static bool run_file(MagicCall *call) {
    enum { DEEPEST = 32 };
    const char **words = magic_words(call, span_text(call->rest));
    if (!words) return false;
    RunCommand command = script_parse_command(words, call->arena);
    command.files = expand_files(call, command.files);
    const char *path = *command.files;
    if (!path) return magic_usage_error(call, "%%run needs the name of a file");
    if (call->state->run_depth == DEEPEST)
        return magic_usage_error(call, "%%run nests deeper than %d files; does %s run itself?",
                                 DEEPEST, path);
    Source *source = script_read(path, call->execution->failure);
    bool ok = source && script_run_command(call->state, call->execution, source, &command);
    source_release(source);
    return ok;
}

const Magic magic_run = {
    .name = "run",
    .forms = MAGIC_LINE,
    .usage = "[FLAGS] FILE... [ARGS]",
    .help = "Run a .cu file as a cell.\nIf it defines main, ARGS are its command line. Several "
            "source files\n"
            "are built into one program. FLAGS are as for %options, such as -rdc=true.",
    .run = run_file,
};

static bool set_sanitize_mode(MagicCall *call) {
    Str wanted = magic_line(call);
    SanitizeMode mode;
    if (!wanted.len) {
        if (!engine_sanitize_mode(&mode, call->execution->failure)) return false;
        frontend_printf(call->execution->frontend, STREAM_OUT, "%s\n", sanitize_mode_name(mode));
        return true;
    }
    if (!sanitize_mode_parse(wanted, &mode))
        return magic_usage_error(
            call, "%%sanitize takes auto, on or off; not '%.*s'%s", STR_ARG(wanted),
            check_parse(wanted) ? ". For one check, start the cell with %%sanitize" : "");
    engine_set_sanitize_mode(mode);
    return true;
}

// What `!./program` or %run starts follows the mode, which knows only all checks or none.
static bool sanitize_script(MagicCall *call) {
    SanitizeMode before;
    if (!engine_sanitize_mode(&before, call->execution->failure)) return false;
    engine_set_sanitize_mode(SANITIZE_ON);
    bool ok = script_run(call->state, call->execution, call->body, NULL);
    engine_set_sanitize_mode(before);
    if (!ok) return false;
    Buf names = {0};
    checks_list(CHECK_ALL, &names);
    note_show(call->execution->frontend, "%s found nothing, on the CPU executor", names.data);
    buf_free(&names);
    return true;
}

static bool sanitize(MagicCall *call) {
    if (!call->is_cell) return set_sanitize_mode(call);
    const char **words = magic_words(call, span_text(call->rest));
    if (!words) return false;
    int checks = 0;
    for (; *words; words++) {
        if (!check_parse(str_from(*words)))
            return magic_usage_error(
                call, "%%%%sanitize takes memcheck, racecheck, initcheck and synccheck; not '%s'",
                *words);
        checks |= (int)check_parse(str_from(*words));
    }
    const DeviceInfo *device = engine_device(call->engine, call->execution);
    if (!device) return false;
    if (script_has_magic_lines(call->body)) {
        if (device->is_gpu)
            return magic_usage_error(
                call, "on a GPU, %%%%sanitize takes a program with main, and no %% or ! lines");
        return checks ? magic_usage_error(call, "%% and ! lines can only run under all checks: "
                                                "name none after %%%%sanitize")
                      : sanitize_script(call);
    }
    if (!checks) checks = device->is_gpu ? CHECK_MEMORY : CHECK_ALL;
    return engine_run(call->engine, call->execution,
                      &(Job){.code = call->body, .check_with = checks}, NULL);
}

const Magic magic_sanitize = {
    .name = "sanitize",
    .forms = MAGIC_LINE | MAGIC_CELL,
    .usage = "[auto|on|off] or [memcheck|racecheck|initcheck|synccheck]...",
    .help = "Check kernels for races, bad barriers and reads of unwritten memory.\n"
            "%%sanitize runs its cell under the checks that it names. On the CPU executor the\n"
            "default is all of them. On a GPU it is memcheck, the cell must define main, and\n"
            "compute-sanitizer runs it once for each check.\n"
            "%sanitize sets the mode of later cells. With auto, cheap launches on the executor\n"
            "are checked, and findings are warnings. With on, all are, and a finding or a dropped\n"
            "CUDA error fails the cell. With off, only bounds and the like are checked.",
    .run = sanitize,
};

static bool set_options(MagicCall *call) {
    const char **flags = magic_words(call, span_text(call->rest));
    if (!flags) return false;
    bool reset = flags[0] && strcmp(flags[0], "--reset") == 0;
    // A line in a file is none of the cell's, which an edit could take away.
    Execution apart = {.frontend = call->execution->frontend, .failure = call->execution->failure};
    Execution *execution = call->rest.source->is_file ? &apart : call->execution;
    if (flags[0]) return engine_set_options(call->engine, execution, flags + reset, reset);
    const Argv *given = &engine_options(call->engine)->given;
    Frontend *frontend = call->execution->frontend;
    vec_each (flag, given)
        frontend_printf(frontend, STREAM_OUT, "%s%c", *flag, flag == &vec_last(given) ? '\n' : ' ');
    if (!given->len) frontend_printf(frontend, STREAM_OUT, "No options are set.\n");
    return true;
}

const Magic magic_options = {
    .name = "options",
    .forms = MAGIC_LINE,
    .usage = "[--reset] [FLAGS]",
    .help = "Add nvcc-style flags for all code from now on, or show them.\n"
            "For example -O3, -DTILE=32, -Iinclude, -lpng, -Llib, -std=c++20, --use_fast_math or\n"
            "-maxrregcount=32. Earlier definitions are rebuilt. --reset forgets the earlier flags.",
    .run = set_options,
};

static bool choose_device(MagicCall *call) {
    Str wanted = arena_str(call->arena, magic_line(call));
    Buf lost = {0};
    bool ok = !wanted.len || engine_switch_device(call->engine, call->execution, wanted, &lost);
    const DeviceInfo *device = ok ? engine_device(call->engine, call->execution) : NULL;
    Frontend *frontend = call->execution->frontend;
    if (device)
        frontend_printf(frontend, STREAM_OUT, "%s, compute capability %d.%d\n", device->name,
                        device->architecture / 10, device->architecture % 10);
    if (lost.len) note_show(frontend, "%s", lost.data);
    buf_free(&lost);
    return device != NULL;
}

const Magic magic_device = {
    .name = "device",
    .forms = MAGIC_LINE,
    .usage = "[N|cpu]",
    .help = "Show the device, or switch to GPU number N or to the CPU executor.\nSwitching keeps "
            "definitions, and loses variables.",
    .run = choose_device,
};
