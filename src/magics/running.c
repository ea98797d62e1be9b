// Magics that run code, or set how it is built and where it runs.
#include "magics/magic.h"

#include "magics/path.h"
#include "magics/script.h"

static bool run_file(MagicCall *call) {
    enum { DEEPEST = 32 };
    const char **words = magic_words(call, span_text(call->rest));
    if (!words) return false;
    if (!words[0]) return magic_usage_error(call, "%%run needs the name of a file");
    const char *path = magic_expand_home(call, words[0]);
    if (call->state->run_depth == DEEPEST)
        return magic_usage_error(call, "%%run nests deeper than %d files; does %s run itself?",
                                 DEEPEST, path);
    Source *source = script_read(path, call->execution->failure);
    bool ok = source && script_run_file(call->state, call->execution, source, words + 1);
    source_release(source);
    return ok;
}

const Magic magic_run = {
    .name = "run",
    .forms = MAGIC_LINE,
    .usage = "FILE [ARGS]",
    .help = "Run a .cu file as a cell.\nIf it defines main, ARGS are its command line.",
    .run = run_file,
};

static bool sanitize(MagicCall *call) {
    Str tool = str_trim(span_text(call->rest));
    if (tool.len && !check_parse(tool))
        return magic_usage_error(
            call, "%%%%sanitize takes memcheck, racecheck or initcheck; not '%.*s'", STR_ARG(tool));
    return engine_run(
        call->engine, call->execution,
        &(Job){.code = call->body, .check_with = tool.len ? check_parse(tool) : CHECK_MEMORY},
        NULL);
}

const Magic magic_sanitize = {
    .name = "sanitize",
    .forms = MAGIC_CELL,
    .usage = "[memcheck|racecheck|initcheck]",
    .help = "Run the cell under a checker, which names the line at fault.\n"
            "memcheck (the default) finds bad addresses, racecheck races in shared memory, and\n"
            "initcheck reads of memory that was never written. On a GPU this uses\n"
            "compute-sanitizer, and the cell must define main.",
    .run = sanitize,
};

static bool set_options(MagicCall *call) {
    const char **flags = magic_words(call, span_text(call->rest));
    if (!flags) return false;
    bool reset = flags[0] && strcmp(flags[0], "--reset") == 0;
    if (flags[0]) return engine_set_options(call->engine, call->execution, flags + reset, reset);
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
    Str wanted = arena_str(call->arena, str_trim(span_text(call->rest)));
    Buf lost = {0};
    bool ok = !wanted.len || engine_switch_device(call->engine, call->execution, wanted, &lost);
    const DeviceInfo *device = ok ? engine_device(call->engine, call->execution) : NULL;
    Frontend *frontend = call->execution->frontend;
    if (device)
        frontend_printf(frontend, STREAM_OUT, "%s, compute capability %d.%d\n", device->name,
                        device->architecture / 10, device->architecture % 10);
    if (lost.len) frontend_printf(frontend, STREAM_ERR, "note: %s\n", lost.data);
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
