#include "engine/settings.h"

#include "emit/headers.h"
#include "emit/probes.h"

Probe settings_probe(const BuildSettings *settings, Failure *failure) {
    return (Probe){settings->compiler, settings->options, settings->target, settings->frontend,
                   failure};
}

MacroListings settings_predefined(const Probe *probe) {
    Buf code = {0};
    emit_predefined_probe(probe->target, probe->options, &code);
    MacroListings listings = probe_predefined(probe, buf_str(&code));
    buf_free(&code);
    return listings;
}

static SystemMacro find_in(MacroListings listings, Str name) {
    return (SystemMacro){{[SIDE_HOST] = macro_listing_find(listings.host, name),
                          [SIDE_DEVICE] = macro_listing_find(listings.device, name)}};
}

static SystemMacro system_macro(const CompilerQueries *self, Str name, const Includes *includes,
                                Failure *failure) {
    Probe probe = settings_probe((const BuildSettings *)self, failure);
    MacroListings predefined = settings_predefined(&probe);
    SystemMacro macro = find_in(predefined, name);
    // The device's pass has all that the host's has.
    if (!includes || macro.sides[SIDE_DEVICE].len || failure->kind) return macro;
    CompilerInput input = {0};
    emit_macro_probe(includes, &probe.compiler->tools, &input);
    macro = find_in(probe_macros(&probe, predefined, &input), name);
    input_free(&input);
    return macro;
}

static long run_test(const CompilerQueries *self, Str test, Str argument, Failure *failure) {
    Probe probe = settings_probe((const BuildSettings *)self, failure);
    Buf code = {0};
    emit_test_probe(test, argument, &code);
    // A header may be installed at any time.
    long value = probe_number(&probe, buf_str(&code), !str_is(test, "__has_include"));
    buf_free(&code);
    return value;
}

static bool has_header(const CompilerQueries *self, Str name, bool exactly, Failure *failure) {
    const Toolchain *tools = &((const BuildSettings *)self)->compiler->tools;
    if (!exactly && (headers_are_stable(tools, name) || str_is(name, "nvToolsExt.h"))) return true;
    char *argument = alloc_printf("<%.*s>", STR_ARG(name));
    bool found = run_test(self, str_from("__has_include"), str_from(argument), failure);
    free(argument);
    return found;
}

static uint64_t hash_flags(const Options *options, Target target) {
    uint64_t hash = options_hash(options) + target_hash(target) * 4 +
                    (options->relocatable ? 2 : 0) + !options->standard;
    vec_each (folder, &options->include_directories)
        if (*folder) hash = str_hash(str_from(*folder), hash);
    return hash + ((uint64_t)options->system_directory_count << 16);
}

BuildSettings settings_make(Compiler *compiler, const Options *options, Target target,
                            Frontend *frontend) {
    static const char *const none[] = {NULL};
    const Argv *folders = &options->include_directories;
    CompilerQueries queries = {.flags = hash_flags(options, target),
                               .search = {folders->len ? folders->items : none,
                                          options->system_directory_count,
                                          toolchain_cuda_folders(&compiler->tools)},
                               .libraries = &compiler->libraries,
                               .system_macro = system_macro,
                               .run_test = run_test,
                               .has_header = has_header};
    return (BuildSettings){queries, compiler, options, target, .frontend = frontend};
}
