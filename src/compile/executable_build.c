#include "compile/executable_build.h"

#include <errno.h>

static bool start(const ExecutableBuild *build, const char *nvcc, Subprocess *process,
                  Failure *failure) {
    Argv command = {0}, environment = {0};
    argv_add(&command,
             (const char *[]){nvcc, "-o", build->output, "-Wno-deprecated-gpu-targets", NULL});
    vec_each (flag, &build->flags)
        vec_push(&command, *flag);
    vec_each (source, &build->sources)
        vec_push(&command, *source);
    vec_push(&command, NULL);
    vec_each (setting, &build->environment)
        vec_push(&environment, *setting);
    char *temporary = alloc_printf("TMPDIR=%s", build->folder);
    vec_push(&environment, temporary);
    vec_push(&environment, NULL);
    SubprocessSpec spec = {.argv = command.items, .environment = environment.items};
    bool started =
        subprocess_start(process, &spec) ||
        failure_set(failure, FAILURE_COMMAND, "cannot run %s: %s", nvcc, strerror(errno));
    free(temporary);
    vec_free(&environment);
    vec_free(&command);
    return started;
}

bool executable_build_run(ExecutableBuild *build, const Toolchain *tools, Frontend *frontend,
                          Failure *failure) {
    Subprocess process;
    if (!start(build, tools->nvcc, &process, failure)) return false;
    Buf log = {0};
    if (!subprocess_finish(&process, frontend, &log)) {
        failure_interrupted(failure);
    } else if (process.status == 0) {
        build->warnings = log;
        return true;
    } else if (log.len) {
        failure_set(failure, FAILURE_COMPILE, "%s", log.data);
    } else {
        failure_set(failure, FAILURE_COMMAND, "nvcc ");
        subprocess_describe_status(&failure->message, process.status);
    }
    buf_free(&log);
    return false;
}

void executable_build_free(ExecutableBuild *build) {
    vec_free(&build->sources);
    vec_free(&build->flags);
    vec_free(&build->environment);
    buf_free(&build->warnings);
}
