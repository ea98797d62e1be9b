#include "compile/options.h"

#include "base/file.h"

typedef enum {
    FOR_HOST,
    FOR_DEVICE,
    FOR_LINKER,
    DEFINE,
    UNDEFINE,
    INCLUDE,
    LIBRARY,
    LIBRARY_FOLDER,
    STANDARD,
    PASS_TO_HOST,
    ARCHITECTURE,
    RELOCATABLE,
    DEFAULT_STREAM,
    QUIET,
    ALWAYS_ON, // what cudacell does anyway
} Role;

typedef struct {
    const char *spellings; // the first is the one passed on
    const char *values;    // NULL for a switch, "" for any, or the allowed ones
    Role role;
} Flag;

static const Flag known_flags[] = {
    {"-O --optimize", "0 1 2 3", FOR_HOST},
    {"-D --define-macro", "", DEFINE},
    {"-U --undefine-macro", "", UNDEFINE},
    {"-I --include-path", "", INCLUDE},
    {"-isystem --system-include", "", FOR_HOST},
    {"-l --library", "", LIBRARY},
    {"-L --library-path", "", LIBRARY_FOLDER},
    {"-std --std", "c++11 c++14 c++17 c++20", STANDARD},
    {"--use_fast_math -use_fast_math", NULL, FOR_DEVICE},
    {"--maxrregcount -maxrregcount", "", FOR_DEVICE},
    {"--ftz -ftz", "true false", FOR_DEVICE},
    {"--fmad -fmad", "true false", FOR_DEVICE},
    {"--prec-div -prec-div", "true false", FOR_DEVICE},
    {"--prec-sqrt -prec-sqrt", "true false", FOR_DEVICE},
    {"--ptxas-options -Xptxas", "", FOR_DEVICE},
    {"--diag-suppress -diag-suppress", "", FOR_DEVICE},
    {"--device-debug -G", NULL, FOR_DEVICE},
    {"--restrict -restrict", NULL, FOR_DEVICE},
    {"--extra-device-vectorization -extra-device-vectorization", NULL, FOR_DEVICE},
    {"-Xcompiler --compiler-options", "", PASS_TO_HOST},
    {"-Xlinker --linker-options", "", FOR_LINKER},
    {"-arch --gpu-architecture -code --gpu-code -gencode --generate-code", "", ARCHITECTURE},
    {"-rdc --relocatable-device-code", "true false", RELOCATABLE},
    {"--default-stream -default-stream", "legacy null per-thread", DEFAULT_STREAM},
    {"-w --disable-warnings", NULL, QUIET},
    {"-g --debug -lineinfo --generate-line-info -m64 -pthread --extended-lambda -extended-lambda "
     "--expt-extended-lambda -expt-extended-lambda --expt-relaxed-constexpr "
     "-expt-relaxed-constexpr -Wno-deprecated-gpu-targets",
     NULL, ALWAYS_ON},
};

// These are loaded when code calls them, or are part of every process.
static const char supplied_libraries[] =
    "cuda cudart cudart_static cudadevrt cublas cublasLt cufft curand cusolver "
    "cusparse nvrtc nvToolsExt m pthread dl rt stdc++";

// Finds the flag that `word` begins with, and any value joined to it.
static const Flag *find_flag(Str word, const char **value) {
    Str rest = word, name = str_cut(&rest, '=');
    for (int joined = 0; joined < 2; joined++) {
        if (joined) name = str_slice(word, 0, 2);
        for (size_t i = 0; i < countof(known_flags); i++) {
            if (!str_among(name, known_flags[i].spellings) || (joined && !known_flags[i].values))
                continue;
            *value = name.len == word.len ? NULL : word.data + name.len + !joined;
            return &known_flags[i];
        }
    }
    return NULL;
}

static const char *absolute(Options *options, const char *path) {
    char *whole = file_absolute(path);
    const char *kept = arena_str(&options->arena, str_from(whole)).data;
    free(whole);
    return kept;
}

// NVRTC refuses a flag that is given twice.
static void set_flag(Argv *flags, const char *flag) {
    // These add up, so only the same value is a repetition.
    bool accumulates = strstr(flag, "ptxas") || strstr(flag, "diag");
    size_t compared = accumulates ? SIZE_MAX : strcspn(flag, "=") + 1;
    vec_each (earlier, flags) {
        if (strncmp(*earlier, flag, compared) != 0) continue;
        *earlier = flag;
        return;
    }
    vec_push(flags, flag);
}

static void add_include_directory(Options *options, const char *folder) {
    // System headers are the compilers' to read.
    Str path = str_from(folder);
    if (str_starts(path, "/usr/local/cuda") || str_is(path, "/usr/include")) return;
    if (options->include_directories.len) options->include_directories.len--;
    vec_push(&options->include_directories, folder);
    vec_push(&options->include_directories, NULL);
}

static void define(Options *options, const char *whole, const char *value) {
    Str body = str_from(value), name = str_cut(&body, '=');
    buf_printf(&options->macros, "#define %.*s %s\n", STR_ARG(name),
               strchr(value, '=') ? body.data : "1");
    // These also steer the system headers, which our preprocessor does not read.
    if (str_starts(name, "_") || str_is(name, "NDEBUG") || str_starts(name, "CU") ||
        str_starts(name, "THRUST_") || str_starts(name, "CCCL_")) {
        vec_push(&options->host, whole);
        vec_push(&options->device, whole);
    }
}

// `whole` is the flag with its value, in one word.
static void apply(Options *options, Role role, const char *whole, const char *value) {
    Str rest = str_from(value);
    switch (role) {
    case FOR_HOST: vec_push(&options->host, whole); break;
    case FOR_DEVICE: set_flag(&options->device, whole); break;
    case FOR_LINKER:
        vec_push(&options->link, arena_printf(&options->arena, "-Wl,%s", value).data);
        break;
    case DEFINE: define(options, whole, value); break;
    case UNDEFINE:
        buf_printf(&options->macros, "#undef %s\n", value);
        vec_push(&options->host, whole);
        vec_push(&options->device, whole);
        break;
    case INCLUDE: add_include_directory(options, value); break;
    case LIBRARY:
        if (!str_among(rest, supplied_libraries)) vec_push(&options->link, whole);
        break;
    case LIBRARY_FOLDER:
        vec_push(&options->link, whole);
        vec_push(&options->link, arena_printf(&options->arena, "-Wl,-rpath,%s", value).data);
        break;
    case STANDARD: options->standard = value; break;
    case PASS_TO_HOST:
        while (rest.len) {
            Str word = str_cut(&rest, str_contains(rest, " ") ? ' ' : ',');
            vec_push(&options->host, arena_str(&options->arena, word).data);
        }
        break;
    case ARCHITECTURE: options->architecture_specific = str_ends(rest, "a"); break;
    case RELOCATABLE: options->relocatable = str_is(rest, "true"); break;
    case DEFAULT_STREAM:
        vec_push(&options->host, str_is(rest, "per-thread")
                                     ? "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
                                     : "-UCUDA_API_PER_THREAD_DEFAULT_STREAM");
        break;
    case QUIET:
        vec_push(&options->host, "-w");
        set_flag(&options->device, "-w");
        break;
    case ALWAYS_ON: break;
    }
}

static bool check_value(const Flag *flag, Str name, const char *value, Failure *failure) {
    if (!flag->values)
        return !value || failure_set(failure, FAILURE_USAGE, "%.*s takes no value", STR_ARG(name));
    if (!value || !*value)
        return failure_set(failure, FAILURE_USAGE, "%.*s needs a value", STR_ARG(name));
    if (*flag->values && !str_among(str_from(value), flag->values))
        return failure_set(failure, FAILURE_USAGE, "%.*s takes one of: %s; not '%s'", STR_ARG(name),
                           flag->values, value);
    if (str_is(name, "--maxrregcount") && value[strspn(value, "0123456789")])
        return failure_set(failure, FAILURE_USAGE, "-maxrregcount takes a number; not '%s'", value);
    return true;
}

bool options_add(Options *options, const char *const *flags, Failure *failure) {
    for (; flags && *flags; flags++) {
        const char *value = NULL;
        const Flag *flag = find_flag(str_from(*flags), &value);
        if (!flag)
            return failure_set(
                failure, FAILURE_USAGE,
                "the flag '%s' is not supported\nSupported: -O, -D, -U, -I, -isystem, -l, -L, "
                "-std, -G, -w, -rdc, -Xcompiler, -Xlinker, -Xptxas, "
                "-maxrregcount, --use_fast_math, --fmad, --ftz, --prec-div, --prec-sqrt, "
                "--default-stream.",
                *flags);
        Str spellings = str_from(flag->spellings),
            name = flag->role == ALWAYS_ON ? str_from(*flags) : str_cut(&spellings, ' ');
        if (flag->values && !value && flags[1]) value = *++flags;
        if (!check_value(flag, name, value, failure)) return false;
        bool joins = name.len == 2 || str_is(name, "-isystem"),
             is_path = str_among(name, "-I -L -isystem");
        value = !value    ? ""
                : is_path ? absolute(options, value)
                          : arena_str(&options->arena, str_from(value)).data;
        vec_push(&options->given, arena_printf(&options->arena, "%.*s%s%s", STR_ARG(name),
                                               *value && name.len > 2 ? "=" : "", value)
                                      .data);
        apply(options, flag->role,
              joins ? arena_printf(&options->arena, "%.*s%s", STR_ARG(name), value).data
                    : vec_last(&options->given),
              value);
    }
    return true;
}

void options_copy(Options *copy, const Options *original) {
    *copy = (Options){0};
    Failure impossible = {0};
    vec_each (flag, &original->given)
        options_add(copy, (const char *[]){*flag, NULL}, &impossible);
}

void options_free(Options *options) {
    Argv *lists[] = {&options->given, &options->host, &options->device, &options->link,
                     &options->include_directories};
    for (size_t i = 0; i < countof(lists); i++)
        vec_free(lists[i]);
    buf_free(&options->macros);
    arena_free(&options->arena);
    *options = (Options){0};
}

const char *options_standard(const Options *options) {
    // The generated code needs C++17, which accepts nearly all older code.
    return options->standard && str_is(str_from(options->standard), "c++20") ? "c++20" : "c++17";
}

uint64_t options_hash(const Options *options) {
    uint64_t hash = str_hash(str_from(options_standard(options)), options->architecture_specific);
    vec_each (flag, &options->host)
        hash = str_hash(str_from(*flag), hash);
    vec_each (flag, &options->device)
        hash = str_hash(str_from(*flag), hash);
    return hash;
}
