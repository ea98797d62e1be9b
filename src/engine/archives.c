#include "engine/archives.h"

#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

bool archive_is_shareable(const char *path) {
    Str name = str_from(strrchr(path, '/') + 1);
    return (str_ends(name, ".a") || str_ends(name, ".o")) && !str_ends(name, "_static.a") &&
           !str_among(name, "libcudadevrt.a libculibos.a");
}

// Frees `rest`.
static bool run_linker(const char *kind, const char *output, const Argv *paths, Argv *rest,
                       const BuildSettings *settings) {
    Toolchain *tools = &settings->compiler->tools;
    Argv command = {0};
    // A program would take the first of two definitions too, and leave out the other's member.
    ARGV_ADD(&command, tools->host_compiler, kind, "-o", output,
             "-Wl,--as-needed,--allow-multiple-definition,--whole-archive");
    vec_each (path, paths)
        vec_push(&command, *path);
    vec_push(&command, "-Wl,--no-whole-archive");
    vec_each (word, rest)
        vec_push(&command, *word);
    vec_push(&command, NULL);
    Subprocess linker;
    Buf log = {0};
    const char *environment[] = {tools->path_setting, NULL};
    bool ok = subprocess_start(
                  &linker, &(SubprocessSpec){.argv = command.items, .environment = environment}) &&
              subprocess_finish(&linker, settings->frontend, &log) && !linker.status;
    buf_free(&log);
    vec_free(&command);
    vec_free(rest);
    return ok;
}

// All but the files that are joined, and the flags that would put them into a cell or hide them.
static void add_other_flags(Argv *command, const Options *options, bool keeps_archives) {
    for (size_t i = 0; i < options->link.len; i++) {
        Str flag = str_from(options->link.items[i]);
        const char *path = options->link_files.items[i];
        bool is_left_out =
            path ? archive_is_shareable(path) && !(keeps_archives && str_ends(str_from(path), ".a"))
                 : str_ends(flag, "-whole-archive");
        if (str_starts(flag, "-Wl,--exclude-libs"))
            i += !str_contains(flag, "=");
        else if (!is_left_out)
            vec_push(command, flag.data);
    }
}

static bool link_shared(const char *library, const Argv *paths, Options *options,
                        const BuildSettings *settings) {
    Toolchain *tools = &settings->compiler->tools;
    Argv rest = {0};
    vec_push(&rest,
             settings->target.is_gpu ? tools->cudart : toolchain_resource(tools, EXECUTOR_FILE));
    vec_push(&rest, "-Wl,-z,noextern-protected-data");
    add_other_flags(&rest, options, false);
    return run_linker("-shared", library, paths, &rest, settings);
}

// A program can use an archive's hidden symbols, which nvcc's kernels are too. For cells to do so,
// the library must export them.
static bool link_revealed(const char *library, const Argv *paths, Options *options,
                          const BuildSettings *settings) {
    const char *whole = arena_printf(&options->arena, "%s.o", library).data;
    Argv rest = {0};
    ARGV_ADD(&rest, "-nostdlib", "-flinker-output=nolto-rel");
    Buf bytes = {0};
    bool ok = run_linker("-r", whole, paths, &rest, settings) &&
              file_read(whole, SIZE_MAX, &bytes) && references_reveal(buf_str(&bytes)) &&
              file_write(whole, buf_str(&bytes)) &&
              link_shared(library, &(Argv){&whole, 1, 0}, options, settings);
    buf_free(&bytes);
    unlink(whole);
    return ok;
}

// A link that fails leaves an empty file, so that it is not tried for every cell.
static void link_library(const char *library, const Argv *paths, Options *options,
                         const BuildSettings *settings) {
    if (link_revealed(library, paths, options, settings) ||
        link_shared(library, paths, options, settings))
        return;
    if (settings->frontend->interrupted)
        unlink(library);
    else
        file_write(library, str_from(""));
}

const char *archives_join(const Argv *paths, uint64_t stamp, Options *options,
                          const BuildSettings *settings) {
    const char *folder = compiler_scratch_folder(settings->compiler, NULL);
    if (!folder) return NULL;
    const char *library =
        arena_printf(&options->arena, "%s/archives-%lx-%d", folder, stamp, settings->target.is_gpu)
            .data;
    if (!file_is_regular(library)) link_library(library, paths, options, settings);
    struct stat made;
    return stat(library, &made) == 0 && made.st_size ? library : NULL;
}

const char *archives_leave_out_unfit(Argv *paths, Options *options, const BuildSettings *settings) {
    const char *unfit = NULL;
    size_t kept = 0;
    vec_each (path, paths) {
        uint64_t stamp = library_index_watch(&settings->compiler->libraries, *path);
        if (archives_join(&(Argv){path, 1, 0}, str_hash(str_from(*path), stamp), options, settings))
            paths->items[kept++] = *path;
        else
            unfit = *path;
    }
    paths->len = kept;
    return unfit;
}

static bool write_loadable(const char *path, const char *joined, const References *references) {
    Buf bytes = {0};
    bool ok = file_read(joined, SIZE_MAX, &bytes);
    references_allow_missing(references, buf_str(&bytes));
    references_drop_unique(buf_str(&bytes));
    ok = ok && file_write(path, buf_str(&bytes));
    buf_free(&bytes);
    return ok;
}

const char *archives_replace(const char *joined, const References *references, Options *options) {
    const char *library = arena_printf(&options->arena, "%s.so", joined).data;
    if (!file_is_regular(library) && !write_loadable(library, joined, references)) return NULL;
    // It comes first and replaces object files. An archive stays, for its hidden inline functions.
    Argv link = {0};
    vec_push(&link, library);
    add_other_flags(&link, options, true);
    vec_free(&options->link);
    vec_free(&options->link_files);
    options->link = link;
    return library;
}

// ---- What the user is told

static bool has_stamp(const ArchiveSet *set, uint64_t stamp) {
    vec_each (each, &set->stamps)
        if (*each == stamp) return true;
    return false;
}

bool archive_set_add(ArchiveSet *set, const char *path, uint64_t stamp) {
    // A stamp covers the inode, so it tells one file by any of its names.
    if (has_stamp(set, stamp)) return false;
    vec_push(&set->stamps, stamp);
    set->hash = str_hash(str_from(path), set->hash + stamp);
    return true;
}

void archive_set_note(ArchiveSet *last, ArchiveSet *present, Buf *notes) {
    bool is_same = last->hash == present->hash, has_survivor = false;
    vec_each (stamp, &present->stamps)
        has_survivor |= has_stamp(last, *stamp);
    if (present->unfit && !is_same)
        buf_printf(notes,
                   "note: each cell has its own copy of any variables in %s, which cannot be made "
                   "a shared library; build it with -fPIC\n",
                   present->unfit);
    if (present->obstacle && (!is_same || !last->obstacle))
        buf_printf(notes,
                   "note: each cell has its own copy of any variables in archives and object "
                   "files, as %s\n",
                   present->obstacle);
    else if (!is_same && has_survivor && !last->obstacle)
        buf_puts(notes, "note: the variables of all archives and object files start afresh, as "
                        "one such file is new or has changed\n");
    archive_set_free(last);
    *last = *present;
    *present = (ArchiveSet){0};
}

void archive_set_free(ArchiveSet *set) {
    vec_free(&set->stamps);
    *set = (ArchiveSet){0};
}
