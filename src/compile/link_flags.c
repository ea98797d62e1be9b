#include "compile/link_flags.h"

#include "base/file.h"

// These are loaded when code calls them, or are part of every process.
static const char supplied_libraries[] =
    "cuda cudart cudart_static cudadevrt cublas cublasLt cufft curand cusolver "
    "cusparse nvrtc nvToolsExt m pthread dl rt util stdc++";

// A cell is a shared object with symbols that it lacks, and with tables that the worker rewrites.
static const char unfit_flags[] =
    "-Bsymbolic -Bsymbolic-functions --no-undefined --no-allow-shlib-undefined --gc-sections -s -S "
    "--strip-all --strip-debug -pie -no-pie -zrelro -znow -zdefs -zseparate-code";

static const char system_folders[] =
    "/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib:/usr/local/lib64:/usr/local/lib";

bool link_flags_is_file(Str word) {
    return !str_starts(word, "-") && (str_ends(word, ".a") || str_ends(word, ".o") ||
                                      str_ends(word, ".so") || str_contains(word, ".so."));
}

static const char *absolute(Options *options, Str path) {
    return options_absolute(options, arena_str(&options->arena, path).data);
}

static void add_run_path(Options *options, Str folder) {
    vec_push(&options->link,
             arena_printf(&options->arena, "-Wl,-rpath,%.*s", STR_ARG(folder)).data);
}

static void add_file(Options *options, const char *path) {
    // Its cell may run again, and an object file's symbols would then be defined twice.
    vec_each (earlier, &options->link)
        if (str_ends(str_from(path), ".o") && strcmp(*earlier, path) == 0) return;
    vec_push(&options->link, path);
    const char *name = strrchr(path, '/') + 1;
    if (strstr(name, ".so")) add_run_path(options, (Str){path, (size_t)(name - path)});
}

static bool awaits_value(const Options *options) {
    return options->link.len && str_among(str_from(vec_last(&options->link)),
                                          "-Wl,--exclude-libs -Wl,-soname -Wl,--soname -Wl,-h");
}

void link_flags_add(Options *options, Str word) {
    Str value = str_slice(word, 2, word.len);
    bool follows_z = options->link.len && str_is(str_from(vec_last(&options->link)), "-Wl,-z");
    if (follows_z) {
        options->link.len--;
        link_flags_add(options, arena_printf(&options->arena, "-z%.*s", STR_ARG(word)));
    } else if (str_among(word, unfit_flags) || str_starts(word, "--icf") ||
               str_starts(word, "--version-script=")) {
        return;
    } else if (str_starts(word, "-l") && value.len) {
        if (!str_among(value, supplied_libraries))
            vec_push(&options->link, arena_str(&options->arena, word).data);
    } else if (str_starts(word, "-L") && value.len) {
        const char *folder = absolute(options, value);
        vec_push(&options->link, arena_printf(&options->arena, "-L%s", folder).data);
        add_run_path(options, str_from(folder));
    } else if (link_flags_is_file(word) && !awaits_value(options)) {
        add_file(options, absolute(options, word));
    } else if (word.len) {
        vec_push(&options->link, arena_printf(&options->arena, "-Wl,%.*s", STR_ARG(word)).data);
    }
}

void link_flags_add_list(Options *options, Str words) {
    while (words.len)
        for (Str list = str_cut(&words, ','); list.len;)
            link_flags_add(options, str_cut(&list, ' '));
}

// The endings that the linker tries for a flag in that place.
static Str kinds_at(const Options *options, const char *flag) {
    bool is_static = false;
    for (const char **at = options->link.items; *at != flag; at++) {
        if (str_among(str_from(*at), "-Wl,-Bstatic -Wl,-static -Wl,-dn")) is_static = true;
        if (str_among(str_from(*at), "-Wl,-Bdynamic -Wl,-dy")) is_static = false;
    }
    return str_from(is_static ? "a" : "so a");
}

static const char *find_in(Arena *arena, Str folder, const char *name, Str kinds) {
    while (kinds.len) {
        Str kind = str_cut(&kinds, ' '),
            path = *name == ':' ? arena_printf(arena, "%.*s/%s", STR_ARG(folder), name + 1)
                                : arena_printf(arena, "%.*s/lib%s.%.*s", STR_ARG(folder), name,
                                               STR_ARG(kind));
        if (file_is_regular(path.data)) return path.data;
    }
    return NULL;
}

static const char *find_system_archive(Arena *arena, const char *name, Str kinds) {
    const char *added = getenv("LIBRARY_PATH"), *path = NULL;
    Str folders = arena_printf(arena, "%s:%s", added ? added : "", system_folders);
    while (!path && folders.len) {
        Str folder = str_cut(&folders, ':');
        if (str_starts(folder, "/")) path = find_in(arena, folder, name, kinds);
    }
    return path && str_ends(str_from(path), ".a") ? path : NULL;
}

static const char *find_file(Options *options, const char *flag) {
    if (*flag != '-') return flag;
    if (!str_starts(str_from(flag), "-l")) return NULL;
    const char *name = flag + strlen("-l");
    Str kinds = kinds_at(options, flag);
    vec_each (other, &options->link) {
        if (!str_starts(str_from(*other), "-L")) continue;
        const char *path = find_in(&options->arena, str_from(*other + strlen("-L")), name, kinds);
        if (path) return path;
    }
    return find_system_archive(&options->arena, name, kinds);
}

void link_flags_find_files(Options *options) {
    options->link_files.len = 0;
    vec_each (flag, &options->link)
        vec_push(&options->link_files, find_file(options, *flag));
}
