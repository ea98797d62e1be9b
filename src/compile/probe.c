// nvcc leaves preprocessing to the host compiler, and `nvcc --dryrun` shows the macros that it adds
// for each pass. So the host compiler, given those, answers as nvcc would.
#include "compile/probe.h"

#include "base/file.h"
#include "compile/dependencies.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    Subprocess process;
    const char *program;
    char *path; // of its input
    char *rule; // where it lists its headers
    Buf output;
} Run;

static void add_words(Argv *command, const char *const *words) {
    for (; *words; words++)
        vec_push(command, *words);
}

static bool run_start(const Probe *probe, Run *run, const Argv *flags, Str code,
                      bool lists_headers) {
    *run = (Run){.program = flags->items[0],
                 .path = compiler_scratch_path(probe->compiler, ".cu", probe->failure)};
    if (!run->path) return false;
    if (!file_write(run->path, code))
        return failure_set(probe->failure, FAILURE_SETUP, "cannot write to %s: %s",
                           probe->compiler->scratch, strerror(errno));
    Argv command = {0};
    vec_each (flag, flags)
        vec_push(&command, *flag);
    run->rule = alloc_printf("%s.d", run->path);
    vec_push(&command, run->path);
    if (lists_headers) ARGV_ADD(&command, "-MD", "-MF", run->rule);
    vec_push(&command, NULL);
    char *temporary = alloc_printf("TMPDIR=%s", probe->compiler->scratch);
    SubprocessSpec spec = {.argv = command.items,
                           .environment = (const char *[]){
                               "LC_ALL=C", temporary, probe->compiler->tools.path_setting, NULL}};
    bool ok = subprocess_start(&run->process, &spec) ||
              failure_set(probe->failure, FAILURE_SETUP, "cannot run %s: %s", run->program,
                          strerror(errno));
    free(temporary);
    vec_free(&command);
    return ok;
}

static bool run_finish(const Probe *probe, Run *run) {
    buf_putc(&run->output, '\n');
    if (!subprocess_finish(&run->process, probe->frontend, &run->output))
        return failure_interrupted(probe->failure);
    if (!run->process.status) return true;
    Buf errors = {0};
    for (Str rest = buf_str(&run->output); rest.len;) {
        Str line = str_cut(&rest, '\n');
        ptrdiff_t place = str_starts(line, run->path) ? str_find(line, ": ") + 2 : 0;
        if (!str_starts(line, "#") && str_contains_any(line, "error fatal"))
            buf_printf(&errors, "\n%.*s", STR_ARG(str_slice(line, (size_t)place, line.len)));
    }
    failure_set(probe->failure, FAILURE_COMPILE,
                "cannot tell what the macros and headers of this code come to: %s ", run->program);
    subprocess_describe_status(&probe->failure->message, run->process.status);
    buf_add(&probe->failure->message, buf_str(&errors));
    buf_free(&errors);
    return false;
}

static void run_free(Run *run) {
    subprocess_stop(&run->process);
    if (run->path) unlink(run->path);
    if (run->rule) unlink(run->rule);
    free(run->path);
    free(run->rule);
    buf_free(&run->output);
}

static CacheKey key_of(const Probe *probe, const Argv *command, Str code) {
    Buf description = {0};
    buf_printf(&description, "probe %s%.*s", buf_text(&probe->compiler->fingerprint),
               STR_ARG(code));
    vec_each (word, command)
        buf_printf(&description, "\n%s", *word);
    CacheKey key = cache_key(buf_str(&description));
    buf_free(&description);
    return key;
}

static Str keep_in_memory(Compiler *compiler, const CacheKey *key, Str answer) {
    Str kept = arena_str(&compiler->answers_arena, answer);
    map_put(&compiler->answers, arena_str(&compiler->answers_arena, str_from(key->hex)), kept.data);
    return kept;
}

static bool recall(Compiler *compiler, const CacheKey *key, Str *answer) {
    const char *known = map_get(&compiler->answers, str_from(key->hex));
    Buf stored = {0};
    if (!known && cache_get(&compiler->cache, key, &stored))
        known = keep_in_memory(compiler, key, buf_str(&stored)).data;
    buf_free(&stored);
    *answer = str_from(known ? known : "");
    return known != NULL;
}

static Str remember(Compiler *compiler, const CacheKey *key, Str answer) {
    cache_put(&compiler->cache, key, answer);
    return keep_in_memory(compiler, key, answer);
}

// Two listings are kept as one text, with a form feed between them.
static MacroListings listings_in(Str both) {
    Str host = str_cut(&both, '\f');
    return (MacroListings){host, both};
}

// Reads the -D flags of the preprocessor's two commands.
static void read_dry_run(Str output, Buf *host, Buf *device) {
    while (output.len) {
        Str line = str_cut(&output, '\n');
        Buf *listing = str_contains(line, " -D__CUDA_ARCH__=") ? device : host;
        if (!str_contains(line, " -E ") || listing->len) continue;
        while (line.len) {
            Str value = str_cut(&line, ' ');
            bool has_value = str_contains(value, "=");
            Str flag = str_cut(&value, '=');
            if (str_starts(flag, "-D") && flag.len > 2)
                buf_printf(listing, "\n#define %.*s %.*s", STR_ARG(str_slice(flag, 2, flag.len)),
                           STR_ARG(has_value ? value : str_from("1")));
        }
    }
}

static bool ask_nvcc(const Probe *probe, const Argv *command, Buf *host, Buf *device) {
    Run run;
    bool ok = run_start(probe, &run, command, str_from(""), false) && run_finish(probe, &run);
    if (ok) read_dry_run(buf_str(&run.output), host, device);
    run_free(&run);
    return ok;
}

static bool ask_nvrtc(const Probe *probe, Str code, Buf *host, Buf *device) {
    Build build = {0};
    buf_add(&build.input.code, code);
    bool ok = device_build_start(probe->compiler, &build, (StrList){0}, probe->options,
                                 probe->target, probe->failure) &&
              device_build_finish(probe->compiler, &build, probe->frontend, probe->failure) &&
              (build.output.succeeded ||
               failure_set(probe->failure, FAILURE_COMPILE, "%s", build.output.log.data));
    for (Str rest = build.output.ptx; rest.len;) {
        Str line = str_trim(str_cut(&rest, '\n'));
        if (!str_starts(line, PROBE_MARK)) continue;
        line = str_slice(line, strlen(PROBE_MARK), line.len);
        buf_printf(device, "\n#define %.*s", STR_ARG(line));
        if (!str_starts(line, "__CUDA_ARCH") || str_starts(line, "__CUDA_ARCH_LIST__"))
            buf_printf(host, "\n#define %.*s", STR_ARG(line));
    }
    build_free(probe->compiler, &build);
    return ok;
}

MacroListings probe_predefined(const Probe *probe, Str nvrtc_code) {
    Compiler *compiler = probe->compiler;
    const Options *options = probe->options;
    Arena arena = {0};
    const char *target = target_gencode(&arena, probe->target);
    Argv command = {0};
    add_words(&command, (const char *[]){compiler->tools.nvcc ? compiler->tools.nvcc : "NVRTC",
                                         "--dryrun", "-c", "-ccbin", compiler->tools.host_compiler,
                                         "--extended-lambda", "--expt-relaxed-constexpr", target,
                                         options->relocatable ? "-rdc=true" : NULL, NULL});
    vec_each (flag, &options->device)
        if (!str_starts(str_from(*flag), "-D")) vec_push(&command, *flag);
    CacheKey key = key_of(probe, &command, nvrtc_code);
    Str both;
    Buf host = {0}, device = {0};
    if (!recall(compiler, &key, &both) &&
        (compiler->tools.nvcc ? ask_nvcc(probe, &command, &host, &device)
                              : ask_nvrtc(probe, nvrtc_code, &host, &device))) {
        if (host.len && device.len) {
            buf_printf(&host, "\f%s", buf_text(&device));
            both = remember(compiler, &key, buf_str(&host));
        } else {
            failure_set(probe->failure, FAILURE_SETUP, "%s did not tell its predefined macros",
                        command.items[0]);
        }
    }
    buf_free(&host);
    buf_free(&device);
    vec_free(&command);
    arena_free(&arena);
    return listings_in(both);
}

// Not host_command: nvcc passes no -O of its own, and asks for a standard only if the user did.
static Argv preprocessor_command(const Probe *probe, const char *mode) {
    const Compiler *compiler = probe->compiler;
    const char *standard = !probe->options->standard ? "-std=gnu++17"
                           : str_is(str_from(options_standard(probe->options)), "c++20")
                               ? "-std=c++20"
                               : "-std=c++17";
    Argv command = {0};
    add_words(&command, (const char *[]){compiler->tools.host_compiler, standard, "-E", mode, "-w",
                                         "-D__NV_NO_HOST_COMPILER_CHECK", NULL});
    for (const char *const *folder = compiler->tools.include_folders; *folder; folder++)
        add_words(&command, (const char *[]){"-isystem", *folder, NULL});
    vec_each (flag, &probe->options->host)
        vec_push(&command, *flag);
    options_add_search_flags(probe->options, &command);
    vec_push(&command, "-xc++");
    return command;
}

// The two passes run side by side.
static bool list_macros(const Probe *probe, const Argv *command, Str host_code, Str device_code,
                        Buf *both) {
    Run host = {0}, device = {0};
    bool ok = run_start(probe, &host, command, host_code, true) &&
              run_start(probe, &device, command, device_code, true) && run_finish(probe, &host) &&
              run_finish(probe, &device);
    if (ok) buf_printf(both, "%s\f%s", buf_text(&host.output), buf_text(&device.output));
    Buf read = {0};
    if (ok && dependencies_read_rule(host.rule, &read) &&
        dependencies_read_rule(device.rule, &read))
        compiler_note_headers(probe->compiler, buf_str(&read));
    buf_free(&read);
    run_free(&host);
    run_free(&device);
    return ok;
}

// An entry is the record of the headers that may change, a NUL, and the listings.
static bool recall_macros(Compiler *compiler, const CacheKey *key) {
    Buf entry = {0};
    bool found = cache_get(&compiler->cache, key, &entry);
    Str listings = buf_str(&entry), record = str_cut(&listings, '\0');
    found = found && listings.len && dependencies_hold(record);
    if (found) {
        compiler_note_headers(compiler, dependencies_paths(record));
        buf_add(&compiler->macros, listings);
    }
    buf_free(&entry);
    return found;
}

static void remember_macros(Compiler *compiler, const CacheKey *key, struct timespec began) {
    Buf paths = {0}, entry = {0};
    compiler_list_unstamped(compiler, &paths);
    if (dependencies_record(buf_str(&paths), began, &entry)) {
        buf_putc(&entry, '\0');
        buf_add(&entry, buf_str(&compiler->macros));
        cache_put(&compiler->cache, key, buf_str(&entry));
    }
    buf_free(&paths);
    buf_free(&entry);
}

MacroListings probe_macros(const Probe *probe, MacroListings predefined,
                           const CompilerInput *input) {
    Compiler *compiler = probe->compiler;
    Argv command = preprocessor_command(probe, "-dM");
    Buf code = {0};
    buf_printf(&code, "%1$.*2$s\n%5$s\f%3$.*4$s\n%5$s", predefined.host.data,
               (int)predefined.host.len, predefined.device.data, (int)predefined.device.len,
               buf_text(&input->code));
    CacheKey key = key_of(probe, &command, buf_str(&code));
    if (strcmp(key.hex, compiler->macros_key.hex) != 0 ||
        compiler->macros_edits != compiler->libraries.edits) {
        struct timespec began = dependencies_now();
        buf_free(&compiler->macros);
        MacroListings passes = listings_in(buf_str(&code));
        bool cacheable = !input->reads_other_headers,
             cached = cacheable && recall_macros(compiler, &key),
             ok = cached ||
                  list_macros(probe, &command, passes.host, passes.device, &compiler->macros);
        if (ok && cacheable && !cached) remember_macros(compiler, &key, began);
        compiler->macros_edits = compiler->libraries.edits;
        compiler->macros_key = ok ? key : (CacheKey){0};
    }
    buf_free(&code);
    vec_free(&command);
    return listings_in(buf_str(&compiler->macros));
}

// Frees the command. With `unkept` the answer goes there, and is not remembered.
static Str preprocess(const Probe *probe, Argv *command, Str code, Buf *unkept) {
    CacheKey key = key_of(probe, command, code);
    Str answer = str_from("");
    Run run = {0};
    if ((unkept || !recall(probe->compiler, &key, &answer)) &&
        run_start(probe, &run, command, code, false) && run_finish(probe, &run)) {
        if (unkept) buf_add(unkept, buf_str(&run.output));
        answer = unkept ? buf_str(unkept) : remember(probe->compiler, &key, buf_str(&run.output));
    }
    run_free(&run);
    vec_free(command);
    return answer;
}

Str probe_host_predefined(const Probe *probe) {
    Argv command = {0};
    host_command(probe->compiler, probe->options, &command);
    ARGV_ADD(&command, "-E", "-dM", "-w", "-xc++");
    return preprocess(probe, &command, str_from(""), NULL);
}

long probe_number(const Probe *probe, Str code, bool is_lasting) {
    Argv command = preprocessor_command(probe, "-P");
    Buf unkept = {0};
    long number =
        strtol(preprocess(probe, &command, code, is_lasting ? NULL : &unkept).data, NULL, 10);
    buf_free(&unkept);
    return number;
}

bool probe_errors(const Probe *probe, const Str texts[2], Str said[2]) {
    Argv command = {0};
    host_command(probe->compiler, probe->options, &command);
    options_add_search_flags(probe->options, &command);
    ARGV_ADD(&command, "-fsyntax-only", "-fmax-errors=0", "-Wno-fatal-errors", "-fpermissive", "-w",
             "-D__NV_NO_HOST_COMPILER_CHECK", "-xc++");
    Run runs[2] = {0};
    CacheKey keys[2];
    bool ok = true;
    for (int i = 0; ok && i < 2; i++) {
        keys[i] = key_of(probe, &command, texts[i]);
        ok = recall(probe->compiler, &keys[i], &said[i]) ||
             run_start(probe, &runs[i], &command, texts[i], false);
    }
    for (int i = 0; i < 2; i++) {
        ok = ok && (!runs[i].path ||
                    subprocess_finish(&runs[i].process, probe->frontend, &runs[i].output) ||
                    failure_interrupted(probe->failure));
        if (ok && runs[i].path)
            said[i] = remember(probe->compiler, &keys[i], buf_str(&runs[i].output));
        run_free(&runs[i]);
    }
    vec_free(&command);
    return ok;
}

Str macro_listing_find(Str listing, Str name) {
    char *start = alloc_printf("\n#define %.*s", STR_ARG(name));
    size_t len = strlen(start);
    Str found = str_from("");
    for (ptrdiff_t at; !found.len && (at = str_find(listing, start)) >= 0;) {
        Str line = str_slice(listing, (size_t)at + len - name.len, listing.len);
        listing = str_slice(listing, (size_t)at + len, listing.len);
        if (str_starts(listing, " ") || str_starts(listing, "(")) found = str_cut(&line, '\n');
    }
    free(start);
    return found;
}
