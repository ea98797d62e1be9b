// Shared objects from nvcc. Where it can be done, its steps are taken by nvcc_job.c, which is
// several times as fast. Whatever goes wrong there that is not an error in the code, nvcc itself
// has its turn.
#include "compile/compiler.h"

#include "compile/nvcc_job.h"
#include "compile/object.h"

static void write_command(const Compiler *compiler, Build *build, const Options *options,
                          Target target) {
    build->cacheable = !options->link.len;
    build->records_headers = build->input.reads_other_headers;
    Arena *arena = &build->arena;
    Argv *command = &build->command;
    ARGV_ADD(command, compiler->tools.nvcc, "-ccbin", compiler->tools.host_compiler, "-std",
             options_standard(options), "-shared", "-lineinfo", "--extended-lambda",
             "--expt-relaxed-constexpr", "-isystem", compiler->tools.include_folders[0],
             "-Xlinker=-z,norelro,-z,noseparate-code", "-Xcompiler=-O2", "-diag-suppress=3356",
             "--keep", "cell.cu");
    if (target.is_gpu)
        ARGV_ADD(command, target_gencode(arena, target));
    else
        ARGV_ADD(command, arena_printf(arena, "-arch=compute_%d", target.ptx.number).data,
                 "--no-compress");
    // The worker brings the runtime, but without one nvcc would skip linking the device code.
    ARGV_ADD(command, options->relocatable ? "-cudart=shared" : "-cudart=none");
    if (options->relocatable)
        ARGV_ADD(command, "-rdc=true", "-L",
                 arena_printf(arena, "%s/lib", compiler->tools.cuda.home).data);
    if (build->links_executor) ARGV_ADD(command, "-Xlinker=./" EXECUTOR_FILE);
    for (const char *const *flag = host_code_flags; *flag; flag++)
        ARGV_ADD(command, "-Xcompiler", *flag);
    vec_each (flag, &options->host)
        ARGV_ADD(command, "-Xcompiler", *flag);
    if (build->input.reads_other_headers) options_add_search_flags(options, command);
    if (input_has_internal_statics(&build->input)) {
        for (const char *const *flag = (const char *[]){INTERNAL_DATA_FLAGS, NULL}; *flag; flag++)
            ARGV_ADD(command, "-Xcompiler", *flag);
        ARGV_ADD(command, "-Xlinker=" INTERNAL_DATA_LINK_FLAGS);
    }
    vec_each (flag, &options->device)
        vec_push(command, *flag);
    vec_each (flag, &options->nvcc)
        vec_push(command, *flag);
    if (options->links_kernels) vec_push(command, "-device-entity-has-hidden-visibility=false");
    if (options->keeps_names) vec_push(command, "--device-debug");
    vec_each (flag, &options->link) {
        if (str_starts(str_from(*flag), "-Wl,"))
            ARGV_ADD(command, "-Xlinker", *flag + strlen("-Wl,"));
        else
            ARGV_ADD(command, *flag);
    }
}

bool nvcc_build(Compiler *compiler, Build *build, const Options *options, Target target,
                Frontend *frontend, Failure *failure) {
    write_command(compiler, build, options, target);
    bool has_usual_steps = !options->relocatable;
    if (build_look_up(compiler, build)) {
        // They read the headers in the meantime, for the edit that is likely to follow.
        if (has_usual_steps && !compiler->is_for_one_run && !compiler->nvcc_parts.len)
            nvcc_parts_find(compiler, build, frontend);
        return true;
    }
    if (!build_write_files(compiler, build, "cell.cu", failure)) return false;
    if (has_usual_steps && nvcc_job_run(compiler, build, frontend)) {
        build_conclude(compiler, build);
        return true;
    }
    if (frontend->interrupted) return failure_interrupted(failure);
    return build_spawn(build, NULL, failure) &&
           host_build_finish(compiler, build, frontend, failure);
}

bool nvcc_build_host_code(Compiler *compiler, Build *build, const Options *options, Target target,
                          Frontend *frontend, Failure *failure) {
    write_command(compiler, build, options, target);
    buf_puts(&build->input.code, "\n// host code alone\n"); // for a key of its own
    if (build_look_up(compiler, build)) return true;
    if (!build_write_files(compiler, build, "cell.cu", failure)) return false;
    if (nvcc_job_run_host_code(compiler, build, frontend)) build_conclude(compiler, build);
    return !frontend->interrupted || failure_interrupted(failure);
}
