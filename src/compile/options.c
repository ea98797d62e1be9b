#include "compile/options.h"

#include "base/file.h"
#include "compile/link_flags.h"
#include "source/shell_words.h"

#include <errno.h>

typedef enum {
    FOR_HOST,
    FOR_DEVICE,
    FOR_LINKER,
    DEFINE,
    UNDEFINE,
    INCLUDE,
    SYSTEM_INCLUDE,
    PRE_INCLUDE,
    STANDARD,
    PASS_TO_HOST,
    PASS_TO_LINKER,
    PASS_TO_ASSEMBLER,
    SHOW_RESOURCES,
    ARCHITECTURE,
    RELOCATABLE,
    DEFAULT_STREAM,
    QUIET,
    WARNING_AS_ERROR,
    TEMPLATE_DEPTH,
    FORWARD_UNKNOWN,
    FILE_OF_FLAGS,
    BUILD_STEP, // means nothing to a cell, but may make a real nvcc leave files
    ALWAYS_ON,  // what cudacell does anyway
    DROPPED,    // about nvcc's own files and messages; not even a real nvcc is given it
} Role;

typedef struct {
    const char *spellings; // the first is the one passed on
    const char *values;    // NULL for a switch, "" for any, or the allowed ones
    Role role;
    bool is_list; // of values, with commas between them
} Flag;

#define FLAG(spellings, values, role)                                                              \
    { spellings, values, role, false }
#define LIST(spellings, role)                                                                      \
    { spellings, "", role, true }

static const Flag known_flags[] = {
    FLAG("-O --optimize", "0 1 2 3", FOR_HOST),
    LIST("-D --define-macro", DEFINE),
    LIST("-U --undefine-macro", UNDEFINE),
    LIST("-I --include-path", INCLUDE),
    LIST("-isystem --system-include", SYSTEM_INCLUDE),
    LIST("-include --pre-include", PRE_INCLUDE),
    LIST("-l --library", FOR_LINKER),
    LIST("-L --library-path", FOR_LINKER),
    FLAG("-std --std", "c++03 c++11 c++14 c++17 c++20", STANDARD),
    FLAG("--use_fast_math -use_fast_math", NULL, FOR_DEVICE),
    FLAG("--maxrregcount -maxrregcount", "", FOR_DEVICE),
    FLAG("--ftz -ftz", "true false", FOR_DEVICE),
    FLAG("--fmad -fmad", "true false", FOR_DEVICE),
    FLAG("--prec-div -prec-div", "true false", FOR_DEVICE),
    FLAG("--prec-sqrt -prec-sqrt", "true false", FOR_DEVICE),
    LIST("--diag-suppress -diag-suppress", FOR_DEVICE),
    LIST("--diag-warn -diag-warn", FOR_DEVICE),
    LIST("--diag-error -diag-error", FOR_DEVICE),
    FLAG("--dopt -dopt", "on", FOR_DEVICE),
    FLAG("--device-debug -G", NULL, FOR_DEVICE),
    FLAG("--restrict -restrict", NULL, FOR_DEVICE),
    FLAG("--extra-device-vectorization -extra-device-vectorization", NULL, FOR_DEVICE),
    LIST("--ptxas-options -Xptxas", PASS_TO_ASSEMBLER),
    FLAG("--resource-usage -res-usage", NULL, SHOW_RESOURCES),
    FLAG("-Xcompiler --compiler-options", "", PASS_TO_HOST),
    FLAG("-Xlinker --linker-options", "", PASS_TO_LINKER),
    FLAG("-arch --gpu-architecture", "", ARCHITECTURE),
    FLAG("-code --gpu-code", "", ARCHITECTURE),
    FLAG("-gencode --generate-code", "", ARCHITECTURE),
    FLAG("-rdc --relocatable-device-code", "true false", RELOCATABLE),
    FLAG("--device-c -dc", NULL, RELOCATABLE),
    FLAG("--default-stream -default-stream", "legacy null per-thread", DEFAULT_STREAM),
    FLAG("-w --disable-warnings", NULL, QUIET),
    {"-Werror --Werror",
     "all-warnings cross-execution-space-call default-stream-launch deprecated-declarations "
     "ext-lambda-captures-this missing-launch-bounds reorder",
     WARNING_AS_ERROR, true},
    FLAG("-Wreorder --Wreorder", NULL, FOR_HOST),
    FLAG("-Wno-deprecated-declarations --Wno-deprecated-declarations", NULL, FOR_HOST),
    FLAG("--ftemplate-depth -ftemplate-depth", "", TEMPLATE_DEPTH),
    FLAG("--forward-unknown-to-host-compiler -forward-unknown-to-host-compiler "
         "--forward-unknown-opts -forward-unknown-opts",
         NULL, FORWARD_UNKNOWN),
    LIST("--options-file -optf", FILE_OF_FLAGS),
    FLAG("-g --debug -lineinfo --generate-line-info -m64 --extended-lambda -extended-lambda "
         "--expt-extended-lambda -expt-extended-lambda --expt-relaxed-constexpr "
         "-expt-relaxed-constexpr -Wno-deprecated-gpu-targets --Wno-deprecated-gpu-targets "
         "-allow-unsupported-compiler --allow-unsupported-compiler",
         NULL, ALWAYS_ON),
    FLAG("-pthread -Wdefault-stream-launch --Wdefault-stream-launch -Wext-lambda-captures-this "
         "--Wext-lambda-captures-this -Wmissing-launch-bounds --Wmissing-launch-bounds -src-in-ptx "
         "--source-in-ptx --display-error-number -err-no --no-display-error-number -no-err-no "
         "--no-compress -no-compress --forward-unknown-to-host-linker "
         "-forward-unknown-to-host-linker --m64 --jobserver -jobserver "
         "--use-local-env -use-local-env",
         NULL, DROPPED),
    // The steps of a build, and its files.
    FLAG(
        "--compile -c --device-w -dw --device-link -dlink --link -link --shared -shared --run -run "
        "--keep -keep --save-temps -save-temps --objdir-as-tempdir -objtemp -MD "
        "--generate-dependencies-with-compile -MMD --generate-nonsystem-dependencies-with-compile "
        "-MP --generate-dependency-targets --dlink-time-opt -dlto --lto -lto --gen-opt-lto "
        "-gen-opt-lto --extensible-whole-program -ewp --keep-device-functions "
        "-keep-device-functions --verbose -v --profile -pg --no-exceptions -noeh",
        NULL, BUILD_STEP),
    FLAG("-MF --dependency-output -MT --dependency-target-name --keep-dir -keep-dir -odir "
         "--output-directory --time -time --fdevice-time-trace -fdevice-time-trace -Xnvlink "
         "--nvlink-options -Xarchive --archive-options -ldir --libdevice-directory -target-dir "
         "--target-directory --frandom-seed -frandom-seed --split-compile-extended "
         "-split-compile-extended --Ofast-compile -Ofc --optimization-info -opt-info",
         "", BUILD_STEP),
    FLAG("--brief-diagnostics -brief-diag --static-global-template-stub "
         "-static-global-template-stub --device-entity-has-hidden-visibility "
         "-device-entity-has-hidden-visibility",
         "true false", DROPPED),
    FLAG("--cudadevrt -cudadevrt", "none static", DROPPED),
    FLAG("--threads -t", "", DROPPED),
    FLAG("--split-compile -split-compile", "", DROPPED),
    FLAG("-o --output-file", "", DROPPED),
    FLAG("-x --x", "cu", DROPPED),
    FLAG("--machine -m", "64", DROPPED),
    FLAG("-cudart --cudart", "none shared static", DROPPED),
    FLAG("-ccbin --compiler-bindir", "g++ gcc c++ /usr/bin/g++ /usr/bin/gcc /usr/bin/c++", DROPPED),
    FLAG("-Xcudafe", "", DROPPED),
    FLAG("-Xfatbin", "", DROPPED),
    FLAG("--compress-mode -compress-mode", "", DROPPED),
    FLAG("-ftemplate-backtrace-limit --ftemplate-backtrace-limit", "", DROPPED),
};

// A cell is a shared object whose symbols the worker looks up, and part of its code is generated.
static const char unfit_host_flags[] =
    "-fPIE -fpie -fPIC -fpic -fno-PIE -fno-pie -fno-PIC -fno-pic "
    "-pie -no-pie -fvisibility=hidden -pedantic-errors "
    "-fvisibility-inlines-hidden -fno-exceptions -s -static-libstdc++ -static-libgcc";

// Finds the flag that `word` begins with, and any value joined to it.
static const Flag *find_flag(Str word, const char **value) {
    Str rest = word, name = str_cut(&rest, '=');
    for (int joined = 0; joined < 2; joined++) {
        if (joined) name = str_slice(word, 0, 2);
        for (size_t i = 0; i < countof(known_flags); i++) {
            const Flag *flag = &known_flags[i];
            // -t4 is a number of threads, but -time is another flag.
            bool may_join = flag->values && (flag->role != DROPPED || isdigit(word.data[name.len]));
            if (!str_among(name, flag->spellings) || (joined && !may_join)) continue;
            *value = name.len == word.len ? NULL : word.data + name.len + !joined;
            return flag;
        }
    }
    return NULL;
}

bool options_is_architecture_flag(const char *word) {
    const char *value;
    const Flag *flag = find_flag(str_from(word), &value);
    return flag && flag->role == ARCHITECTURE;
}

const char *options_absolute(Options *options, const char *path) {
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

static void add_search_folder(Options *options, const char *folder, bool is_system) {
    // The compilers search these anyway, and must do so last.
    Str path = str_from(folder);
    path.len -= str_ends(path, "/");
    if ((str_starts(path, "/usr/local/cuda") && str_ends(path, "/include")) ||
        str_is(path, "/usr/include"))
        return;
    is_system |= str_starts(path, "/usr/local/cuda") || str_starts(path, "/usr/include/");
    Argv *folders = &options->include_directories;
    if (!folders->len) vec_push(folders, NULL);
    vec_push(folders, NULL);
    options->system_directory_count += is_system;
    size_t later = is_system ? 0 : options->system_directory_count;
    const char **place = &vec_last(folders) - 1 - later;
    memmove(place + 1, place, later * sizeof *place);
    *place = folder;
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

// Takes the first value off a list. A comma is part of it after a backslash, or in quotes or
// parentheses.
static Str take_value(Str *list) {
    size_t len = 0;
    bool is_quoted = false;
    for (int depth = 0; len < list->len; len++) {
        char byte = list->data[len];
        if (byte == ',' && !depth && !is_quoted) break;
        len += byte == '\\';
        is_quoted ^= byte == '"';
        if (!is_quoted) depth += (byte == '(') - (byte == ')');
    }
    Str value = str_slice(*list, 0, len);
    *list = str_slice(*list, len + 1, list->len);
    return value;
}

static const char *replace(Options *options, Str text, const char *old, const char *new) {
    Buf result = {0};
    for (ptrdiff_t at; (at = str_find(text, old)) >= 0;
         text = str_slice(text, (size_t)at + strlen(old), text.len))
        buf_printf(&result, "%.*s%s", (int)at, text.data, new);
    buf_add(&result, text);
    const char *kept = arena_str(&options->arena, buf_str(&result)).data;
    buf_free(&result);
    return kept;
}

static void pass_to_host(Options *options, Str words) {
    while (words.len) {
        for (Str list = str_cut(&words, ' '); list.len;) {
            Str word = str_among(str_slice(list, 0, 4), "-Wl, -Wa, -Wp,") ? str_cut(&list, ' ')
                                                                          : take_value(&list);
            const char *flag = replace(options, word, "\\,", ",");
            if (!word.len || str_among(word, unfit_host_flags) || str_starts(word, "-fuse-ld=") ||
                str_starts(word, "-flto"))
                continue;
            // The generated code would fail these.
            if (str_is(word, "-Werror"))
                ARGV_ADD(&options->host, "-Wno-error=shadow", "-Wno-error=old-style-cast",
                         "-Wno-error=missing-declarations", "-Wno-error=undef",
                         "-Wno-c++20-extensions");
            if (str_starts(word, "-D") && word.len > 2)
                define(options, flag, flag + 2);
            else if (str_is(word, "-pthread"))
                define(options, "-D_REENTRANT", "_REENTRANT");
            else if (str_starts(word, "-Wl,"))
                link_flags_add_list(options, str_from(flag + strlen("-Wl,")));
            else if (str_among(str_slice(word, 0, 2), "-l -L"))
                link_flags_add(options, str_from(flag));
            else if (str_starts(word, "-I") && word.len > 2)
                add_search_folder(options, options_absolute(options, flag + 2), false);
            else
                vec_push(&options->host, flag);
        }
    }
}

static void pass_to_assembler(Options *options, Str words) {
    while (words.len) {
        Str word = str_cut(&words, ' ');
        if (str_among(word, "-v --verbose"))
            options->shows_resources = true;
        else if (word.len)
            set_flag(&options->device,
                     arena_printf(&options->arena, "--ptxas-options=%.*s", STR_ARG(word)).data);
    }
}

static void make_error(Options *options, const char *whole, Str kind) {
    vec_push(&options->nvcc, whole);
    options->refuses_warnings = true;
    if (str_is(kind, "all-warnings")) pass_to_host(options, str_from("-Werror"));
    if (str_among(kind, "reorder deprecated-declarations"))
        pass_to_host(options, arena_printf(&options->arena, "-Werror=%s", kind.data));
}

// `whole` is the flag with its value, in one word.
static void apply(Options *options, Role role, const char *whole, const char *value) {
    Str rest = str_from(value);
    switch (role) {
    case FOR_HOST: vec_push(&options->host, whole); break;
    case FOR_DEVICE: set_flag(&options->device, whole); break;
    case PASS_TO_LINKER: link_flags_add_list(options, rest); break;
    case FOR_LINKER: link_flags_add(options, str_from(whole)); break;
    case DEFINE: define(options, whole, value); break;
    case UNDEFINE:
        buf_printf(&options->macros, "#undef %s\n", value);
        vec_push(&options->host, whole);
        vec_push(&options->device, whole);
        break;
    case INCLUDE:
    case SYSTEM_INCLUDE: add_search_folder(options, value, role == SYSTEM_INCLUDE); break;
    case PRE_INCLUDE: buf_printf(&options->pending_includes, "#include \"%s\"\n", value); break;
    case STANDARD: options->standard = value; break;
    case PASS_TO_HOST: pass_to_host(options, rest); break;
    case PASS_TO_ASSEMBLER: pass_to_assembler(options, rest); break;
    case SHOW_RESOURCES: options->shows_resources = true; break;
    case RELOCATABLE: options->relocatable = !str_is(rest, "false"); break;
    case DEFAULT_STREAM:
        vec_push(&options->host, str_is(rest, "per-thread")
                                     ? "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
                                     : "-UCUDA_API_PER_THREAD_DEFAULT_STREAM");
        break;
    case QUIET:
        vec_push(&options->host, "-w");
        set_flag(&options->device, "-w");
        break;
    case WARNING_AS_ERROR: make_error(options, whole, rest); break;
    case TEMPLATE_DEPTH:
        vec_push(&options->host, whole + strlen("-"));
        vec_push(&options->nvcc, whole);
        break;
    case FORWARD_UNKNOWN: options->forwards_unknown = true; break;
    case BUILD_STEP:
    case FILE_OF_FLAGS:
    case ARCHITECTURE:
    case ALWAYS_ON:
    case DROPPED: break;
    }
}

static bool check_value(const Flag *flag, Str name, const char *value, Failure *failure) {
    if (*flag->values && !str_among(str_from(value), flag->values))
        return failure_set(failure, FAILURE_USAGE, "%.*s takes one of: %s; not '%s'", STR_ARG(name),
                           flag->values, value);
    if (str_is(name, "--maxrregcount") && value[strspn(value, "0123456789")])
        return failure_set(failure, FAILURE_USAGE, "-maxrregcount takes a number; not '%s'", value);
    return true;
}

static const char *join(Options *options, Str name, const char *value) {
    bool touches = !*value || name.len == 2;
    return arena_printf(&options->arena, "%.*s%s%s", STR_ARG(name), touches ? "" : "=", value).data;
}

static void add_value(Options *options, const Flag *flag, Str name, Str written) {
    const char *kept = arena_str(&options->arena, written).data,
               *value = flag->is_list ? replace(options, written, "\\,", ",") : kept;
    if (str_among(name, "-I -L -isystem") ||
        (flag->role == PRE_INCLUDE && file_is_regular(value))) {
        value = options_absolute(options, value);
        kept = replace(options, str_from(value), ",", "\\,");
    }
    vec_push(&options->given, join(options, name, kept));
    apply(options, flag->role, join(options, name, value), value);
}

static bool add_flags(Options *options, const char *const *flags, Failure *failure);

static bool add_file_of_flags(Options *options, const char *path, Failure *failure) {
    enum { LARGEST_FILE = 1 << 20, MOST_NESTED_FILES = 15 };
    if (options->open_files == MOST_NESTED_FILES)
        return failure_set(failure, FAILURE_USAGE, "the options file '%s' includes itself", path);
    Buf text = {0};
    bool ok = file_read(path, LARGEST_FILE, &text) ||
              failure_set(failure, FAILURE_FILE, "cannot read '%s': %s", path, strerror(errno));
    const char **words = ok ? shell_words_split(buf_str(&text), &options->arena, failure) : NULL;
    buf_free(&text);
    options->open_files++;
    ok = words && add_flags(options, words, failure);
    options->open_files--;
    return ok;
}

// `list` is empty for a switch.
static bool add_values(Options *options, const Flag *flag, Str name, Str list, Failure *failure) {
    do {
        Str one = flag->is_list ? take_value(&list) : list;
        const char *value = arena_str(&options->arena, one).data;
        if (flag->is_list && !one.len) continue;
        if (flag->values && !check_value(flag, name, value, failure)) return false;
        if (flag->role == ARCHITECTURE &&
            !architecture_flags_add(&options->architectures, name, one, failure))
            return false;
        if (flag->role == FILE_OF_FLAGS && !add_file_of_flags(options, value, failure))
            return false;
        options->has_build_step |= flag->role == BUILD_STEP;
        if (flag->role != FILE_OF_FLAGS && flag->role != DROPPED && flag->role != BUILD_STEP)
            add_value(options, flag, name, one);
    } while (flag->is_list && list.len);
    return true;
}

// Returns how many words it took, or 0 with the failure set.
static size_t add_flag(Options *options, const char *const *words, Failure *failure) {
    if (link_flags_is_file(str_from(*words))) {
        vec_push(&options->given, options_absolute(options, *words));
        link_flags_add(options, str_from(*words));
        return 1;
    }
    const char *value = NULL;
    const Flag *flag = find_flag(str_from(*words), &value);
    if (!flag && options->forwards_unknown &&
        str_among(str_slice(str_from(*words), 0, 2), "-f -m -W -p"))
        return add_flag(options, (const char *[]){"-Xcompiler", *words, NULL}, failure) > 0;
    if (!flag)
        return failure_set(
            failure, FAILURE_USAGE,
            "the flag '%s' is not supported\nSupported: -O, -D, -U, -I, -isystem, -include, -l, "
            "-L, -std, -arch, -G, -w, -Werror, -rdc, -Xcompiler, -Xlinker, -Xptxas, -maxrregcount, "
            "--use_fast_math, --fmad, --ftz, --prec-div, --prec-sqrt, --default-stream.",
            *words);
    // One entry stands for many of the flags that change nothing.
    bool is_inert = flag->role == BUILD_STEP || flag->role == ALWAYS_ON || flag->role == DROPPED;
    Str spellings = str_from(is_inert ? *words : flag->spellings),
        name = str_cut(&spellings, is_inert ? '=' : ' ');
    size_t count = flag->values && !value && words[1] ? 2 : 1;
    if (count == 2) value = words[1];
    if (!flag->values && value)
        return failure_set(failure, FAILURE_USAGE, "%.*s takes no value", STR_ARG(name));
    if (flag->values && (!value || !*value))
        return failure_set(failure, FAILURE_USAGE, "%.*s needs a value", STR_ARG(name));
    return add_values(options, flag, name, str_from(value ? value : ""), failure) ? count : 0;
}

static bool add_flags(Options *options, const char *const *flags, Failure *failure) {
    for (size_t count = 0; flags && *flags; flags += count)
        if (!(count = add_flag(options, flags, failure))) return false;
    return true;
}

bool options_add(Options *options, const char *const *flags, Failure *failure) {
    if (!add_flags(options, flags, failure)) return false;
    // A header of -include sees every -D, wherever that stands.
    buf_add(&options->macros, buf_str(&options->pending_includes));
    buf_free(&options->pending_includes);
    return architecture_flags_check(&options->architectures, failure);
}

size_t options_count_leading(const char *const *words) {
    size_t count = 0;
    while (words[count] && *words[count] == '-' && strcmp(words[count], "--") != 0) {
        const char *value = NULL;
        const Flag *flag = find_flag(str_from(words[count++]), &value);
        count += flag && flag->values && !value && words[count];
    }
    return count;
}

void options_copy(Options *copy, const Options *original) {
    *copy = (Options){0};
    Failure impossible = {0};
    vec_each (flag, &original->given)
        add_flag(copy, (const char *[]){*flag, NULL}, &impossible);
    buf_free(&copy->pending_includes);
    buf_truncate(&copy->macros, 0);
    buf_add(&copy->macros, buf_str(&original->macros));
}

void options_add_search_flags(const Options *options, Argv *command) {
    const Argv *folders = &options->include_directories;
    for (size_t i = 0; i + 1 < folders->len; i++) {
        vec_push(command,
                 i + 1 + options->system_directory_count < folders->len ? "-I" : "-isystem");
        vec_push(command, folders->items[i]);
    }
}

bool options_flush_on_host(const Options *options) {
    bool flushes = false;
    vec_each (each, &options->host) {
        Str flag = str_from(*each);
        flushes = str_among(flag, "-ffast-math -Ofast -funsafe-math-optimizations") ||
                  (flushes && !str_is(flag, "-fno-fast-math"));
    }
    return flushes;
}

void options_free(Options *options) {
    Argv *lists[] = {&options->given,
                     &options->host,
                     &options->device,
                     &options->link,
                     &options->nvcc,
                     &options->link_files,
                     &options->include_directories};
    for (size_t i = 0; i < countof(lists); i++)
        vec_free(lists[i]);
    architecture_flags_free(&options->architectures);
    buf_free(&options->macros);
    buf_free(&options->pending_includes);
    arena_free(&options->arena);
    *options = (Options){0};
}

const char *options_standard(const Options *options) {
    // The generated code needs C++17, which accepts nearly all older code.
    return options->standard && str_is(str_from(options->standard), "c++20") ? "c++20" : "c++17";
}

uint64_t options_hash(const Options *options) {
    uint64_t hash = str_hash(str_from(options_standard(options)),
                             architecture_flags_hash(&options->architectures));
    vec_each (flag, &options->host)
        hash = str_hash(str_from(*flag), hash);
    vec_each (flag, &options->device)
        hash = str_hash(str_from(*flag), hash);
    return hash;
}
