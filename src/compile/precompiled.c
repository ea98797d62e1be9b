// Precompiled headers, which save most of a small cell's time. One is built when a set of includes
// is asked for a second time: the host compiler's in the background and into the cache, and NVRTC's
// as part of that second compile. `cudacell run` compiles about once, so there the cache keeps the
// count: the first run leaves the header's text in it, and the next one that needs it precompiles.
#include "compile/compiler.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void precompiled_stop(Compiler *compiler) {
    bool ended = compiler->precompiler.pid && subprocess_ended(&compiler->precompiler);
    subprocess_stop(&compiler->precompiler);
    if (ended && !compiler->precompiler.status)
        rename(compiler->precompiled_draft, compiler->precompiled_path);
    if (compiler->precompiled_draft) unlink(compiler->precompiled_draft);
    if (ended) cache_trim(&compiler->cache);
    free(compiler->precompiled_draft);
    free(compiler->precompiled_path);
    compiler->precompiled_draft = compiler->precompiled_path = NULL;
}

void compiler_finish_background(Compiler *compiler, Frontend *frontend) {
    enum { CHECK_MS = 5 };
    while (!subprocess_ended(&compiler->precompiler) && !frontend->interrupted)
        frontend->wait(frontend, NULL, 0, CHECK_MS);
}

// Remembers the key if it is new.
static bool seen_before(CacheKeys *keys, const CacheKey *key) {
    vec_each (known, keys)
        if (strcmp(known->hex, key->hex) == 0) return true;
    vec_push(keys, *key);
    return false;
}

static void start(Compiler *compiler, const Argv *flags, const CacheKey *key, Str header) {
    char *header_path = cache_path(&compiler->cache, key, ".h");
    compiler->precompiled_path = alloc_printf("%s.gch", header_path);
    compiler->precompiled_draft = alloc_printf("%s.%d", header_path, getpid());
    Argv command = {0};
    vec_each (flag, flags)
        vec_push(&command, *flag);
    const char *rest[] = {"-xc++-header", header_path, "-o", compiler->precompiled_draft, NULL};
    for (size_t i = 0; i < countof(rest); i++)
        vec_push(&command, rest[i]);
    // Killed, it leaves a temporary file, which must not be in the cache.
    Failure ignored = {0};
    const char *scratch = compiler_scratch_folder(compiler, &ignored);
    failure_clear(&ignored);
    char *temporary = scratch ? alloc_printf("TMPDIR=%s", scratch) : NULL;
    if (!temporary || !cache_prepare(&compiler->cache) || !file_write(header_path, header) ||
        !subprocess_start(&compiler->precompiler,
                          &(SubprocessSpec){.argv = command.items,
                                            .environment = (const char *[]){temporary, NULL},
                                            .background = true}))
        precompiled_stop(compiler);
    free(header_path);
    free(temporary);
    vec_free(&command);
}

static CacheKey key_of(const Compiler *compiler, const Argv *command, Str header) {
    Buf description = {0};
    buf_printf(&description, "%s%.*s", buf_text(&compiler->fingerprint), STR_ARG(header));
    vec_each (word, command)
        buf_printf(&description, "\n%s", *word);
    CacheKey key = cache_key(buf_str(&description));
    buf_free(&description);
    return key;
}

// Also marks it as recently used.
static char *find_ready(const Compiler *compiler, const CacheKey *key) {
    char *path = cache_path(&compiler->cache, key, ".h"),
         *compiled = cache_path(&compiler->cache, key, ".h.gch");
    bool ready =
        utimensat(AT_FDCWD, compiled, NULL, 0) == 0 && utimensat(AT_FDCWD, path, NULL, 0) == 0;
    free(compiled);
    if (!ready) free(path);
    return ready ? path : NULL;
}

static void start_if_asked_before(Compiler *compiler, const Argv *command, const CacheKey *key,
                                  Str header) {
    char *path = cache_path(&compiler->cache, key, ".h");
    if (!file_is_regular(path))
        file_write(path, header);
    else if (!compiler->precompiler.pid)
        start(compiler, command, key, header);
    free(path);
}

char *precompiled_find(Compiler *compiler, const Argv *command, Str header) {
    if (!compiler->cache.folder) return NULL;
    if (compiler->precompiler.pid && subprocess_ended(&compiler->precompiler))
        precompiled_stop(compiler);
    // A notebook's includes only grow, so what was precompiled for its earlier cells still helps.
    char *found = NULL;
    Str lines = header;
    for (; lines.len; lines.len--) {
        if (!str_ends(lines, "\n")) continue;
        CacheKey key = key_of(compiler, command, lines);
        if ((found = find_ready(compiler, &key))) break;
    }
    if (lines.len == header.len) return found;
    CacheKey key = key_of(compiler, command, header);
    if (compiler->is_for_one_run) {
        start_if_asked_before(compiler, command, &key, header);
        return found;
    }
    bool is_wanted = seen_before(&compiler->headers_seen, &key);
    if (!found) {
        // First the automatic headers alone, which every cell gains from.
        header.len = (size_t)str_find(header, "\n") + 1;
        key = key_of(compiler, command, header);
    }
    if ((!found || is_wanted) && !compiler->precompiler.pid) start(compiler, command, &key, header);
    return found;
}

void precompiled_forget_device(Compiler *compiler) {
    if (compiler->device_folder) file_remove_tree(compiler->device_folder);
    free(compiler->device_folder);
    compiler->device_folder = NULL;
    vec_free(&compiler->device_headers);
}

const char *precompiled_device_folder(Compiler *compiler, const Argv *flags, Str header) {
    enum { MOST_KEPT = 3 }; // CUB's takes 175 MB
    CacheKey key = key_of(compiler, flags, header);
    if (!seen_before(&compiler->headers_seen, &key)) return NULL;
    if (!seen_before(&compiler->device_headers, &key) && compiler->device_headers.len > MOST_KEPT) {
        precompiled_forget_device(compiler);
        vec_push(&compiler->device_headers, key);
    }
    Failure ignored = {0};
    if (!compiler->device_folder)
        compiler->device_folder = compiler_scratch_path(compiler, ".pch", &ignored);
    failure_clear(&ignored);
    const char *folder = compiler->device_folder;
    return folder && file_make_directories(folder, 0700) ? folder : NULL;
}
