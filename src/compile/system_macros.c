// Answers the preprocessor's questions about headers that it holds back, by asking the host
// compiler. Without this, `#if CUDART_VERSION >= 11020` would silently be false.
#include "compile/compiler.h"

#include "base/file.h"
#include "compile/headers.h"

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
    Artifact found = {0};
    bool ok = cacheable && cache_get(&compiler->cache, &key, &found);
    if (!ok && (ok = preprocess_with_host(compiler, text, options, frontend, &found.bytes))) {
        found.facts = json_object();
        if (cacheable) cache_put(&compiler->cache, &key, &found);
    }
    buf_free(&compiler->macros);
    buf_add(&compiler->macros, buf_str(&found.bytes));
    compiler->macros_key = ok || !frontend->interrupted ? key : (CacheKey){0};
    artifact_free(&found);
}

Str compiler_system_macro(Compiler *compiler, Str name, const Includes *includes,
                          const Options *options, Frontend *frontend) {
    Buf text = {0};
    buf_puts(&text, "#include <cudacell/program.h>\n#include <cudacell/special_math.h>\n");
    // Nothing tells when another library's header changes.
    bool cacheable = true;
    vec_each (include, includes) {
        cacheable &= headers_are_stable(&compiler->tools, include->name.text);
        buf_printf(&text, "%1$s#if __has_include(<%2$s>)\n#include <%2$s>\n#endif\n",
                   include->macros.data, include->name.text.data);
    }
    load_macros(compiler, buf_str(&text), cacheable, options, frontend);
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

bool compiler_has_header(Compiler *compiler, Str name, const Options *options, Frontend *frontend) {
    char *text = alloc_printf("#if !__has_include(<%.*s>)\n#error absent\n#endif\n", STR_ARG(name));
    Buf macros = {0};
    bool found = preprocess_with_host(compiler, str_from(text), options, frontend, &macros);
    buf_free(&macros);
    free(text);
    return found;
}
