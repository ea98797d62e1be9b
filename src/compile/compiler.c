#include "compile/compiler.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

void compiler_open(Compiler *compiler) {
    *compiler = (Compiler){0};
    Toolchain *tools = &compiler->tools;
    toolchain_find(tools);
    toolchain_fingerprint(tools, &compiler->fingerprint);
    cache_open(&compiler->cache);
    const char *cuda = tools->cuda_include ? tools->cuda_include : "";
    compiler->include_folders[0] = toolchain_resource(tools, "include");
    compiler->include_folders[1] = cuda;
    compiler->include_folders[2] = arena_printf(&tools->arena, "%s/cccl", cuda).data;
    compiler->nvrtc_program = toolchain_resource(tools, "cudacell-nvrtc");
}

void compiler_close(Compiler *compiler) {
    subprocess_stop(&compiler->nvrtc);
    precompiled_stop(compiler);
    precompiled_forget_device(compiler);
    if (compiler->scratch) file_remove_tree(compiler->scratch);
    free(compiler->scratch);
    vec_free(&compiler->headers_seen);
    buf_free(&compiler->macros);
    buf_free(&compiler->fingerprint);
    labels_free(&compiler->labels);
    cache_close(&compiler->cache);
    toolchain_free(&compiler->tools);
}

void compiler_warm_up(Compiler *compiler) {
    nvrtc_helper_start(compiler);
    Argv command = {0};
    host_command(compiler, &(Options){0}, &command);
    free(precompiled_find(compiler, &command, str_from("#include <cudacell/notebook.h>\n")));
    vec_free(&command);
}

void compiler_pause_background(Compiler *compiler, bool paused) {
    if (compiler->precompiler.pid) kill(-compiler->precompiler.pid, paused ? SIGSTOP : SIGCONT);
}

const char *compiler_scratch_folder(Compiler *compiler, Failure *failure) {
    // Made again if a cleaner of old temporary files took it.
    if (!compiler->scratch || access(compiler->scratch, W_OK) != 0) {
        const char *temporary = getenv("TMPDIR");
        free(compiler->scratch);
        compiler->scratch =
            alloc_printf("%s/cudacell-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
        if (!mkdtemp(compiler->scratch)) {
            failure_set(failure, "SetupError", "cannot make the temporary folder %s: %s",
                        compiler->scratch, strerror(errno));
            free(compiler->scratch);
            return compiler->scratch = NULL;
        }
    }
    return compiler->scratch;
}

char *compiler_scratch_path(Compiler *compiler, const char *extension, Failure *failure) {
    const char *folder = compiler_scratch_folder(compiler, failure);
    return folder ? alloc_printf("%s/%u%s", folder, compiler->scratch_files++, extension) : NULL;
}

bool build_look_up(Compiler *compiler, Build *build, Str more) {
    Buf description = {0};
    buf_add(&description, buf_str(&compiler->fingerprint));
    vec_each (word, &build->command)
        buf_add(&description, (Str){*word, strlen(*word) + 1});
    buf_add(&description, more);
    buf_add(&description, buf_str(&build->header));
    buf_add(&description, buf_str(&build->text.code));
    build->key = cache_key(buf_str(&description));
    buf_free(&description);
    build->started = true;
    build->succeeded =
        build->cacheable && cache_get(&compiler->cache, &build->key, &build->artifact);
    return build->succeeded;
}

void build_free(Compiler *compiler, Build *build) {
    // Only a device build has no header. Its reply, left unread, would be taken for the next one's.
    bool awaits_nvrtc = build->started && !build->artifact.facts && !build->header.len;
    if (awaits_nvrtc) subprocess_stop(&compiler->nvrtc);
    subprocess_stop(&build->process);
    if (build->folder) file_remove_tree(build->folder);
    text_free(&build->text);
    artifact_free(&build->artifact);
    arena_free(&build->arena);
    vec_free(&build->command);
    buf_free(&build->header);
    *build = (Build){0};
}
