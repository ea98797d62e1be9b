#include "engine/command.h"

#include <errno.h>
#include <sys/wait.h>

// Puts `value` before what the variable already holds.
static const char *prepended(Arena *arena, const char *name, const char *value, char separator) {
    const char *old = getenv(name);
    if (!old || !*old) return arena_printf(arena, "%s=%s", name, value).data;
    return arena_printf(arena, "%s=%s%c%s", name, value, separator, old).data;
}

static bool runs_on_executor(Engine *engine, Frontend *frontend) {
    // A command needs no device, so it is not for it to fail over one.
    Failure ignored = {0};
    const DeviceInfo *device =
        engine_device(engine, &(Execution){.frontend = frontend, .failure = &ignored});
    failure_clear(&ignored);
    return device && !device->is_gpu;
}

// Without a GPU, a program linked with NVIDIA's runtime would skip its kernels and print wrong
// results. So nvcc is told to link the executor, ahead of any -lcudart, and to keep PTX readable.
void command_environment(Engine *engine, Frontend *frontend, Arena *arena, Argv *environment) {
    const Toolchain *tools = engine_toolchain(engine);
    if (!tools->cuda_home) return;
    const char *path = getenv("PATH");
    // Last, so that the user's own choice of programs stands.
    if (path)
        vec_push(environment, arena_printf(arena, "PATH=%s:%s/bin", path, tools->cuda_home).data);
    if (!runs_on_executor(engine, frontend)) return;
    vec_push(environment, prepended(arena, "NVCC_PREPEND_FLAGS",
                                    "--no-compress -lineinfo -cudart=none -lcudacell_cpu", ' '));
    // Not as flags, which nvcc would split at a space in the path.
    vec_push(environment, prepended(arena, "LIBRARY_PATH", tools->resources, ':'));
    vec_push(environment, prepended(arena, "LD_LIBRARY_PATH", tools->resources, ':'));
}

static bool start(Engine *engine, Execution *execution, SubprocessSpec spec, Subprocess *child) {
    Arena arena = {0};
    Argv environment = {0};
    command_environment(engine, execution->frontend, &arena, &environment);
    argv_add(&environment, spec.environment);
    vec_push(&environment, NULL);
    spec.environment = environment.items;
    engine_make_room(engine);
    bool started = subprocess_start(child, &spec) ||
                   failure_set(execution->failure, FAILURE_COMMAND, "cannot run %s: %s",
                               spec.argv[0], strerror(errno));
    vec_free(&environment);
    arena_free(&arena);
    return started;
}

bool command_run(Engine *engine, Execution *execution, Command command) {
    Failure *failure = execution->failure;
    Subprocess child;
    if (!start(engine, execution, command.spec, &child)) return false;
    if (!subprocess_finish(&child, execution->frontend, command.captured))
        return failure_interrupted(failure);
    if (child.status == 0 || command.may_fail) return true;
    failure_set(failure, FAILURE_COMMAND, "%.*s ", STR_ARG(command.subject));
    subprocess_describe_status(&failure->message, child.status);
    failure->status = subprocess_shell_status(child.status);
    failure->is_plain_exit = command.is_program && WIFEXITED(child.status);
    return false;
}
