// A header is a library's if -isystem leads to it, if another library includes it, or if it is
// large and written for many compilers, which shows in its conditions:
//
//     <cute/layout.hpp>    the folder cute/ is large, and what it includes there has many #if
//     "doctest.h"          the file is large and has many #if, unlike a table of data
//
// One that defines kernels or device variables is read all the same, as that keeps them on NVRTC.
#include "source/library.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { LARGE_FILE = 100 << 10, LARGE_FOLDER = 400 << 10, MANY_CONDITIONS = 20 };
enum { MOST_FOLDER_ENTRIES = 2000, HEADER_LIMIT = 1 << 28 };

typedef struct LibraryFile {
    const char *path;
    uint64_t stamp;
    bool is_owned, is_read_by_user, is_unlisted, has_facts;
    HeaderFacts facts;
    Arena arena; // holds the facts
} LibraryFile;

static const char *const system_folders[] = {"/usr/local/include", "/usr/include", NULL};

// What NVRTC can read, of the headers outside the library.
static bool is_for_nvrtc(Str name) {
    return str_starts(name, "cuda") || str_starts(name, "cooperative_groups") ||
           str_among(name, "stdint.h stdlib.h mma.h vector_types.h cuComplex.h math_constants.h");
}

static uint64_t stamp_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return 0;
    int64_t parts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                       (int64_t)status.st_ino};
    return str_hash((Str){(const char *)parts, sizeof parts}, 0);
}

static LibraryFile *file_named(LibraryIndex *index, const char *path) {
    LibraryFile *file = map_get(&index->files, str_from(path));
    if (file) return file;
    file = arena_alloc(&index->arena, sizeof *file);
    file->path = arena_str(&index->arena, str_from(path)).data;
    file->stamp = stamp_of(path);
    map_put(&index->files, str_from(file->path), file);
    return file;
}

static LibraryFile *file_at(LibraryIndex *index, const char *path) {
    char *real = realpath(path, NULL);
    LibraryFile *file = file_named(index, real ? real : path);
    free(real);
    return file;
}

static const HeaderFacts *facts_of(LibraryFile *file) {
    Buf text = {0};
    if (!file->has_facts && file_read(file->path, HEADER_LIMIT, &text))
        file->facts = header_facts_read(buf_str(&text), &file->arena);
    file->has_facts = true;
    buf_free(&text);
    return &file->facts;
}

static const char *folder_of(const char *path, Arena *arena) {
    return arena_str(arena, (Str){path, (size_t)(strrchr(path, '/') - path)}).data;
}

// Takes the folder's descriptor. It stops when the folder is large, or `entries_left` is spent.
static void add_header_bytes(int descriptor, size_t *bytes, int *entries_left) {
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) return;
    for (struct dirent *entry;
         *bytes < LARGE_FOLDER && --*entries_left > 0 && (entry = readdir(folder));) {
        struct stat status;
        if (*entry->d_name == '.' || fstatat(descriptor, entry->d_name, &status, 0) != 0) continue;
        if (S_ISDIR(status.st_mode))
            add_header_bytes(openat(descriptor, entry->d_name, O_RDONLY | O_CLOEXEC), bytes,
                             entries_left);
        else if (header_has_usual_ending(str_from(entry->d_name)))
            *bytes += (size_t)status.st_size;
    }
    closedir(folder);
}

// The first that the name has, as cute/ is of cute/arch/copy.hpp; or nothing.
static Str top_folder(Str name, Str path) {
    Str below = name;
    if (*name.data == '/') return (Str){0};
    while (str_among(str_cut(&below, '/'), ". ..")) {
    }
    return str_slice(path, 0, below.len ? path.len - below.len : 0);
}

static bool is_large_folder(LibraryIndex *index, Str folder) {
    bool *is_large = map_get(&index->folders, folder);
    if (is_large) return *is_large;
    folder = arena_str(&index->arena, folder);
    size_t bytes = 0;
    add_header_bytes(open(folder.data, O_RDONLY | O_CLOEXEC), &bytes, &(int){MOST_FOLDER_ENTRIES});
    map_put(&index->folders, folder, is_large = arena_alloc(&index->arena, sizeof *is_large));
    return *is_large = bytes >= LARGE_FOLDER;
}

// Counts those of the file and of what it includes from the folder, but for include guards. It
// stops when they are many.
static unsigned count_conditions(LibraryIndex *index, LibraryFile *file, Str folder, Map *seen,
                                 Arena *arena) {
    if (map_get(seen, str_from(file->path))) return 0;
    map_put(seen, str_from(file->path), file);
    const HeaderFacts *facts = facts_of(file);
    unsigned count = facts->conditions ? facts->conditions - 1 : 0;
    for (size_t i = 0; folder.len && count < MANY_CONDITIONS && i < facts->includes.len; i++) {
        Str name = facts->includes.items[i].text, below = name, first = str_cut(&below, '/');
        bool names_folder =
            below.len && str_ends(folder, arena_printf(arena, "/%.*s/", STR_ARG(first)).data);
        const char *place[] = {names_folder ? arena_str(arena, folder).data
                                            : folder_of(file->path, arena),
                               NULL},
                   *path = include_find_in(place, names_folder ? below : name, arena).path;
        if (path) count += count_conditions(index, file_at(index, path), folder, seen, arena);
    }
    return count;
}

static bool is_large(LibraryIndex *index, Str name, const char *path) {
    struct stat status;
    Str folder = top_folder(name, str_from(path));
    if (folder.len && !is_large_folder(index, folder)) folder.len = 0;
    if (!folder.len && (stat(path, &status) != 0 || status.st_size < LARGE_FILE)) return false;
    LibraryFile *file = file_at(index, path);
    Map seen = {0};
    Arena arena = {0};
    bool is_library = !(facts_of(file)->traits & HEADER_HAS_KERNELS) &&
                      count_conditions(index, file, folder, &seen, &arena) >= MANY_CONDITIONS;
    map_free(&seen);
    arena_free(&arena);
    return is_library;
}

// One that a package has installed. CUDA's headers may be there too.
static const char *find_in_system(LibraryIndex *index, LibrarySearch search, Str name,
                                  Arena *arena) {
    if (str_starts(name, "linux/") || str_starts(name, "sys/") || str_starts(name, "bits/") ||
        include_find_in(search.toolkit, name, arena).path)
        return NULL;
    const char *path = include_find_in(system_folders, name, arena).path;
    Str folder = path ? top_folder(name, str_from(path)) : (Str){0};
    return path && ((folder.len && is_large_folder(index, folder)) || is_large(index, name, path))
               ? path
               : NULL;
}

// It watches the folders that lack the header.
static const char *find_watching(LibraryIndex *index, const char *const *folders, Str name,
                                 Arena *arena) {
    FoundHeader found = include_find_in(folders, name, arena);
    for (const char *const *lacking = folders; lacking < found.next - (found.path != NULL);
         lacking++) {
        Str folder =
            str_from(folder_of(arena_printf(arena, "%s/%s", *lacking, name.data).data, arena));
        if (map_get(&index->searched, folder)) continue;
        uint64_t stamp = stamp_of(folder.data);
        map_put(&index->searched, arena_str(&index->arena, folder),
                arena_copy(&index->arena, &stamp, sizeof stamp));
    }
    return found.path;
}

static const char *find_included(LibraryIndex *index, LibrarySearch search, const char *includer,
                                 HeaderName name, Arena *arena) {
    const char *beside[] = {folder_of(includer, arena), NULL},
               *path = name.is_quoted ? find_watching(index, beside, name.text, arena) : NULL;
    if (!path) path = find_watching(index, search.directories, name.text, arena);
    return path ? path : find_in_system(index, search, name.text, arena);
}

static void add_facts(LibraryIndex *index, Library *library, const HeaderFacts *facts) {
    library->traits |= facts->traits;
    library->layouts += facts->layouts;
    if (facts->first_namespace.len) map_put(&library->namespaces, facts->first_namespace, library);
    vec_each (setting, &facts->settings)
        map_put(&library->settings, *setting, library);
    vec_each (word, &facts->words)
        map_put(&library->words, *word, library);
    vec_each (name, &facts->classes)
        map_put(&library->classes, *name, library);
    vec_each (name, &facts->tables)
        map_put(&library->tables, *name, library);
    vec_each (name, &facts->prototypes)
        map_put(&library->prototypes, *name, library);
    vec_each (name, &facts->externs)
        map_put(&library->externs, *name, library);
    vec_each (macro, &facts->macros)
        map_put(&index->macros, *macro, library);
}

static void library_clear(Library *library) {
    vec_free(&library->files);
    map_free(&library->namespaces);
    map_free(&library->settings);
    map_free(&library->words);
    map_free(&library->classes);
    map_free(&library->prototypes);
    map_free(&library->tables);
    map_free(&library->externs);
    *library = (Library){.path = library->path,
                         .name = library->name,
                         .layout_edits = library->layout_edits,
                         .needs_nvcc = library->needs_nvcc};
}

static void gather_files(LibraryIndex *index, LibrarySearch search, Library *library) {
    Arena arena = {0};
    Map seen = {0};
    vec_push(&library->files, file_at(index, library->path));
    map_put(&seen, str_from(library->path), library);
    for (size_t i = 0; i < library->files.len; i++) {
        LibraryFile *file = library->files.items[i];
        index->version += file->is_read_by_user && !file->is_owned;
        file->is_owned = true;
        library->stamp = str_hash(str_from(file->path), library->stamp + file->stamp);
        add_facts(index, library, facts_of(file));
        vec_each (name, &file->facts.includes) {
            const char *path = find_included(index, search, file->path, *name, &arena);
            if (!path && !is_for_nvrtc(name->text)) library->traits |= HEADER_NEEDS_HOST;
            if (!path || map_get(&seen, str_from(path))) continue;
            LibraryFile *included = file_at(index, path);
            if (!map_get(&seen, str_from(included->path))) vec_push(&library->files, included);
            map_put(&seen, str_from(included->path), library);
            map_put(&seen, str_from(path), library);
        }
    }
    map_free(&seen);
    arena_free(&arena);
}

static bool is_through_isystem(LibrarySearch search, FoundHeader found) {
    size_t later = 0;
    while (found.next[later])
        later++;
    return found.is_from_directory && later < search.system_count;
}

// The name may come to mean another file: one in an earlier folder, or where a link leads.
static void watch_name(LibraryIndex *index, LibrarySearch search, Str name, const char *path,
                       Arena *arena) {
    for (const char *const *folder = search.directories; *folder; folder++) {
        const char *place = arena_printf(arena, "%s/%.*s", *folder, STR_ARG(name)).data;
        if (library_index_watch(index, place)) return;
    }
    library_index_watch(index, path);
}

const Library *library_index_find(LibraryIndex *index, LibrarySearch search, Str name,
                                  FoundHeader found) {
    Arena arena = {0};
    const char *path = found.path ? found.path : find_in_system(index, search, name, &arena);
    bool is_library = path && (!found.path || is_through_isystem(search, found) ||
                               library_index_owns(index, path) || is_large(index, name, path));
    const char *real = is_library ? file_at(index, path)->path : NULL;
    bool is_searched = real && (!found.path || found.is_from_directory);
    if (is_searched) watch_name(index, search, name, path, &arena);
    arena_free(&arena);
    if (!real) return NULL;
    Library *library = map_get(&index->libraries, str_from(real));
    if (library) return library->needs_earlier_code && found.path ? NULL : library;
    library = arena_alloc(&index->arena, sizeof *library);
    library->path = real;
    if (is_searched) library->name = arena_str(&index->arena, name);
    map_put(&index->libraries, str_from(real), library);
    gather_files(index, search, library);
    return library;
}

bool library_index_owns(const LibraryIndex *index, const char *path) {
    char *real = index->libraries.used ? realpath(path, NULL) : NULL;
    const LibraryFile *file = real ? map_get(&index->files, str_from(real)) : NULL;
    free(real);
    return file && file->is_owned;
}

void library_index_note_read(LibraryIndex *index, const char *path) {
    file_at(index, path)->is_read_by_user = true;
}

uint64_t library_index_watch(LibraryIndex *index, const char *path) {
    // By its own name, as a link may come to lead to another file.
    LibraryFile *file = file_named(index, path);
    file->is_owned = true;
    return file->stamp;
}

#define each_value(type, name, map)                                                                \
    for (MapSlot *slot = (map)->slots; slot && slot < (map)->slots + (map)->cap; slot++)           \
        for (type *name = slot->value; name; name = NULL) // NOLINT(bugprone-macro-parentheses)

void library_index_note_compiled(LibraryIndex *index, const char *path) {
    LibraryFile *file = map_get(&index->files, str_from(path));
    if (!file) file = file_at(index, path);
    file->is_unlisted |= !file->is_owned;
    file->is_owned = true;
}

void library_index_list_unlisted(const LibraryIndex *index, Buf *paths) {
    each_value (LibraryFile, file, &index->files)
        if (file->is_unlisted && file->stamp) buf_printf(paths, "%s\n", file->path);
}

void library_index_note_setting(LibraryIndex *index, Str macro) {
    each_value (Library, library, &index->libraries)
        library->layout_edits += map_get(&library->settings, macro) != NULL;
}

void library_index_require_nvcc(LibraryIndex *index, const Library *library) {
    each_value (Library, other, &index->libraries) {
        if (other != library) continue;
        other->needs_nvcc = true;
        other->layout_edits++;
    }
    index->edits++;
}

static bool refresh_searched(LibraryIndex *index) {
    bool has_changed = false;
    each_value (uint64_t, known, &index->searched) {
        uint64_t stamp = stamp_of(slot->key.data);
        has_changed |= stamp != *known;
        *known = stamp;
    }
    return has_changed;
}

static void follow_name(LibraryIndex *index, LibrarySearch search, Library *library) {
    Arena arena = {0};
    const char *path = include_find_in(search.directories, library->name, &arena).path;
    if (path) library->path = file_at(index, path)->path;
    arena_free(&arena);
}

void library_index_refresh(LibraryIndex *index, LibrarySearch search) {
    uint64_t search_hash = search.system_count;
    for (const char *const *folder = search.directories; *folder; folder++)
        search_hash = str_hash(str_from(*folder), search_hash);
    bool is_edited = false;
    each_value (LibraryFile, file, &index->files) {
        uint64_t stamp = stamp_of(file->path);
        if (stamp == file->stamp) continue;
        is_edited |= file->is_owned;
        arena_free(&file->arena);
        file->facts = (HeaderFacts){0};
        file->has_facts = false;
        file->stamp = stamp;
    }
    bool has_same_search = search_hash == index->search_hash;
    if (!refresh_searched(index) && !is_edited && has_same_search) return;
    index->search_hash = search_hash;
    map_free(&index->macros);
    each_value (Library, library, &index->libraries) {
        uint64_t stamp = library->stamp, layouts = library->layouts;
        library_clear(library);
        if (has_same_search && library->name.len) follow_name(index, search, library);
        gather_files(index, search, library);
        is_edited |= has_same_search && stamp != library->stamp;
        library->layout_edits += (has_same_search || is_edited) && layouts != library->layouts;
    }
    index->edits += is_edited;
    index->version += is_edited;
}

void library_index_free(LibraryIndex *index) {
    each_value (Library, library, &index->libraries)
        library_clear(library);
    each_value (LibraryFile, file, &index->files)
        arena_free(&file->arena);
    map_free(&index->files);
    map_free(&index->libraries);
    map_free(&index->folders);
    map_free(&index->searched);
    map_free(&index->macros);
    map_free(&index->compared);
    arena_free(&index->arena);
    *index = (LibraryIndex){0};
}
