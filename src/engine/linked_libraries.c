// The loader hands back a library that it already has by that name, however old. So an object also
// names each library as its "auxiliary" one, which is searched first, by a path that is spelled
// differently for each build of it: /home/me/lib/././/libs.so.
//
// A library that calls the rebuilt one is still bound to the old build, and the loader knows it by
// its inode. Only a copy of it is loaded anew.
#include "engine/linked_libraries.h"

#include "base/file.h"
#include "compile/link_flags.h"
#include "engine/library_needs.h"

enum { STAMP_BITS = 32, LARGEST_COPY = 1 << 27 };

static LinkedLibrary *find_known(const LinkedLibraries *known, const char *path) {
    vec_each (library, &known->shared)
        if (strcmp(library->path, path) == 0) return library;
    return NULL;
}

// A copy must not take the variables of the loaded build, as it would by their unique symbols.
static bool write_copy(const char *path, Str bytes) {
    references_drop_unique(bytes);
    return file_write(path, bytes);
}

static void make_copy(LinkedLibrary *library, Str bytes, Compiler *compiler) {
    free(library->copy);
    library->copy = compiler_scratch_path(compiler, ".so", NULL);
    library->is_renewed = library->copy && write_copy(library->copy, bytes);
}

static LinkedLibrary *note_stamp(LinkedLibraries *known, const char *path, uint64_t stamp,
                                 Compiler *compiler) {
    LinkedLibrary *library = find_known(known, path);
    bool is_known = library;
    if (!is_known) {
        vec_push(&known->shared, (LinkedLibrary){.path = alloc_string(path)});
        library = &vec_last(&known->shared);
    }
    if (!is_known || library->stamp != stamp) {
        free(library->copy);
        references_free(&library->references);
        *library = (LinkedLibrary){library->path, stamp, .is_renewed = library->is_in_worker,
                                   .is_in_worker = library->is_in_worker};
        Buf bytes = {0};
        // CUDA's own are large, and take nothing from a program.
        if (!str_starts(str_from(path), compiler->tools.cuda.home) &&
            file_read(path, LARGEST_COPY, &bytes))
            references_read(&library->references, buf_str(&bytes));
        if (library->is_in_worker && references_drop_unique(buf_str(&bytes)))
            make_copy(library, buf_str(&bytes), compiler);
        buf_free(&bytes);
    }
    stat(path, &library->linked);
    return library;
}

static bool has_loaded(pid_t process, const char *path) {
    char *real = realpath(path, NULL), *listing = alloc_printf("/proc/%d/maps", process),
         *ending = alloc_printf(" %s\n", real ? real : path);
    Buf maps = {0};
    bool has = file_read(listing, SIZE_MAX, &maps) && str_contains(buf_str(&maps), ending);
    buf_free(&maps);
    free(real);
    free(listing);
    free(ending);
    return has;
}

LinkedLibrary *linked_libraries_find_overwritten(const LinkedLibraries *known, pid_t process) {
    vec_each (library, &known->shared) {
        struct stat now, *then = &library->linked;
        if (stat(library->path, &now) == 0 && now.st_ino == then->st_ino &&
            (now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
             now.st_mtim.tv_nsec != then->st_mtim.tv_nsec) &&
            has_loaded(process, library->path))
            return library;
    }
    return NULL;
}

// The names of the libraries that it needs are among its strings.
static bool needs_renewed(const LinkedLibraries *known, Str bytes) {
    vec_each (other, &known->shared)
        if (other->is_renewed && str_contains(bytes, strrchr(other->path, '/') + 1)) return true;
    return false;
}

static void copy_if_stale(const LinkedLibraries *known, LinkedLibrary *library,
                          Compiler *compiler) {
    Buf bytes = {0};
    if (file_read(library->path, LARGEST_COPY, &bytes) && needs_renewed(known, buf_str(&bytes)))
        make_copy(library, buf_str(&bytes), compiler);
    buf_free(&bytes);
}

static size_t count_renewed(const LinkedLibraries *known) {
    size_t count = 0;
    vec_each (library, &known->shared)
        count += library->is_renewed;
    return count;
}

static void renew_callers(LinkedLibraries *known, Compiler *compiler) {
    for (size_t before = 0; before != count_renewed(known);) {
        before = count_renewed(known);
        vec_each (library, &known->shared)
            if (library->is_in_worker && !library->is_renewed)
                copy_if_stale(known, library, compiler);
    }
    vec_each (library, &known->shared)
        library->is_renewed = false;
}

static void add_auxiliary(Options *options, const char *path, uint64_t stamp) {
    const char *name = strrchr(path, '/') + 1;
    // The compiler would divide the flag at a comma.
    if (strchr(path, ',')) return;
    Buf spelled = {0};
    buf_add(&spelled, (Str){path, (size_t)(name - path)});
    for (int bit = 0; bit < STAMP_BITS; bit++)
        buf_puts(&spelled, stamp >> bit & 1 ? "./" : "/");
    vec_push(&options->link,
             arena_printf(&options->arena, "-Wl,--auxiliary=%s%s", spelled.data, name).data);
    buf_free(&spelled);
}

// Returns the library that stands for them, or NULL.
static const LinkedLibrary *share_archives(LinkedLibraries *known, Argv *paths,
                                           const char **loadable, JobCells *job, Options *options,
                                           const BuildSettings *settings) {
    ArchiveSet *set = &known->archives;
    if (!paths->len) return NULL;
    // Their device code must then be linked with the cell's.
    set->obstacle = "-rdc links them into each";
    if (options->relocatable) return NULL;
    const char *joined = archives_join(paths, set->hash, options, settings);
    if (!joined) set->unfit = archives_leave_out_unfit(paths, options, settings);
    if (set->unfit && paths->len) joined = archives_join(paths, ~set->hash, options, settings);
    set->obstacle = paths->len ? "they cannot be linked into one shared library" : NULL;
    if (!joined) return NULL;
    const LinkedLibrary *library = note_stamp(known, joined, set->hash, settings->compiler);
    set->obstacle = "they need something that is not defined yet, or that is a notebook variable";
    if (!library_needs_are_met(&library->references, job)) return NULL;
    *loadable = archives_replace(joined, &library->references, options);
    if (!*loadable) return NULL;
    set->obstacle = NULL;
    library_needs_add(job, &library->references);
    return library;
}

// The path of a copy that knows nothing of what was lost; `path` if nothing was. The name follows
// from the count, so that a job which fails to compile leaves no trace.
static const char *restarted(const LinkedLibrary *library, const char *path, const Strs *lost,
                             Options *options, Compiler *compiler) {
    size_t count = 0;
    vec_each (space, lost)
        count += map_get(&library->references.namespaces, *space) != NULL;
    const char *folder = count ? compiler_scratch_folder(compiler, NULL) : NULL;
    if (!folder) return path;
    const char *copy = arena_printf(&options->arena, "%s/restarted-%lx-%zu.so", folder,
                                    str_hash(str_from(path), library->stamp), count)
                           .data;
    Buf bytes = {0};
    if (!file_is_regular(copy) && file_read(path, LARGEST_COPY, &bytes))
        write_copy(copy, buf_str(&bytes));
    buf_free(&bytes);
    return file_is_regular(copy) ? copy : path;
}

void linked_libraries_pin(LinkedLibraries *known, JobCells *job, const Strs *lost, Options *options,
                          const BuildSettings *settings) {
    Compiler *compiler = settings->compiler;
    Argv archives = {0}, shared = {0};
    size_t before_archives = 0; // of the shared ones; a linker takes an object file before any
    archive_set_free(&known->archives);
    link_flags_find_files(options);
    vec_each (file, &options->link_files) {
        const char *path = *file;
        if (!path) continue;
        uint64_t stamp = library_index_watch(&compiler->libraries, path);
        if (archive_is_shareable(path)) {
            if (!archives.len) before_archives = shared.len;
            if (str_ends(str_from(path), ".o")) before_archives = 0;
            if (archive_set_add(&known->archives, path, stamp)) vec_push(&archives, path);
        } else if (strstr(strrchr(path, '/'), ".so")) {
            vec_push(&shared, path);
            library_needs_add(job, &note_stamp(known, path, stamp, compiler)->references);
        }
    }
    renew_callers(known, compiler);
    const char *loadable = NULL;
    const LinkedLibrary *joined =
        share_archives(known, &archives, &loadable, job, options, settings);
    for (size_t i = 0; i <= shared.len; i++) {
        if (joined && i == before_archives)
            add_auxiliary(options, restarted(joined, loadable, lost, options, compiler), 0);
        if (i == shared.len) break;
        LinkedLibrary *library = find_known(known, shared.items[i]);
        bool is_cell = job->kind == JOB_CELL;
        const char *path = is_cell && library->copy ? library->copy : library->path;
        add_auxiliary(options, restarted(library, path, lost, options, compiler), library->stamp);
        library->is_in_worker |= is_cell;
    }
    vec_free(&archives);
    vec_free(&shared);
}

void linked_libraries_forget_loaded(LinkedLibraries *known) {
    archive_set_free(&known->archives_in_worker);
    vec_each (library, &known->shared) {
        free(library->copy);
        library->copy = NULL;
        library->is_in_worker = false;
    }
}

void linked_libraries_free(LinkedLibraries *known) {
    vec_each (library, &known->shared) {
        free(library->path);
        free(library->copy);
        references_free(&library->references);
    }
    vec_free(&known->shared);
    archive_set_free(&known->archives);
    archive_set_free(&known->archives_in_worker);
}
