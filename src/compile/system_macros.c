// Answers the preprocessor's questions about headers that it holds back, by asking the host
// compiler. Without this, `#if CUDART_VERSION >= 11020` would silently be false.
#include "compile/compiler.h"

#include "base/file.h"

#include <unistd.h>

static bool preprocess_with_host(Compiler *compiler, Str text, const Options *options,
                                 Frontend *frontend, Buf *macros) {
    Failure ignored = {0};
    char *path = compiler_scratch_path(compiler, ".cpp", &ignored);
    Argv command = {0};
    host_command(compiler, options, &command);
    const char *rest[] = {"-E", "-dM", "-w", path, NULL};
    for (size_t i = 0; i < countof(rest); i++)
        vec_push(&command, rest[i]);
    Subprocess process;
    buf_putc(macros, '\n');
    bool ok = path && file_write(path, text) &&
              subprocess_start(&process, &(SubprocessSpec){.argv = command.items}) &&
              subprocess_finish(&process, frontend, macros) && !process.status;
    if (path) unlink(path);
    free(path);
    vec_free(&command);
    failure_clear(&ignored);
    return ok;
}

static void load_macros(Compiler *compiler, Str text, bool cacheable, const Options *options,
                        Frontend *frontend) {
    char *description = alloc_printf("macros %s %lx %.*s", buf_text(&compiler->fingerprint),
                                     options_hash(options), STR_ARG(text));
    CacheKey key = cache_key(str_from(description));
    free(description);
    if (strcmp(key.hex, compiler->macros_key.hex) == 0) return;
    buf_free(&compiler->macros);
    bool ok = cacheable && cache_get(&compiler->cache, &key, &compiler->macros);
    if (!ok) {
        ok = preprocess_with_host(compiler, text, options, frontend, &compiler->macros);
        if (ok && cacheable) cache_put(&compiler->cache, &key, buf_str(&compiler->macros));
    }
    compiler->macros_key = ok || !frontend->interrupted ? key : (CacheKey){0};
}

Str compiler_system_macro(Compiler *compiler, Str name, const CompilerInput *input,
                          const Options *options, Frontend *frontend) {
    load_macros(compiler, buf_str(&input->code), !input->reads_other_headers, options, frontend);
    Buf text = {0};
    Str definition = str_from("");
    for (const char *after = " ("; *after && !definition.len; after++) {
        buf_truncate(&text, 0);
        buf_printf(&text, "\n#define %.*s%c", STR_ARG(name), *after);
        ptrdiff_t at = str_find(buf_str(&compiler->macros), buf_text(&text));
        Str rest =
            str_slice(buf_str(&compiler->macros), (size_t)at + strlen("\n#define "), SIZE_MAX);
        if (at >= 0) definition = str_cut(&rest, '\n');
    }
    buf_free(&text);
    return definition;
}

bool compiler_preprocesses(Compiler *compiler, Str text, const Options *options,
                           Frontend *frontend) {
    Buf macros = {0};
    bool ok = preprocess_with_host(compiler, text, options, frontend, &macros);
    buf_free(&macros);
    return ok;
}
