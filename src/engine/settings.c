#include "engine/settings.h"

#include "emit/emit.h"
#include "emit/headers.h"

static Str system_macro(const CompilerQueries *self, Str name, const Includes *includes) {
    const BuildSettings *settings = (const BuildSettings *)self;
    CompilerInput probe = {0};
    emit_macro_probe(includes, &settings->compiler->tools, &probe);
    Str definition = compiler_system_macro(settings->compiler, name, &probe, settings->options,
                                           settings->frontend);
    input_free(&probe);
    return definition;
}

static bool has_header(const CompilerQueries *self, Str name, bool exactly) {
    const BuildSettings *settings = (const BuildSettings *)self;
    if (!exactly &&
        (headers_are_stable(&settings->compiler->tools, name) || str_is(name, "nvToolsExt.h")))
        return true;
    Buf probe = {0};
    emit_header_probe(name, &probe);
    bool found = compiler_preprocesses(settings->compiler, buf_str(&probe), settings->options,
                                       settings->frontend);
    buf_free(&probe);
    return found;
}

BuildSettings settings_make(Compiler *compiler, const Options *options, Target target,
                            Frontend *frontend) {
    static const char *const none[] = {NULL};
    const Argv *folders = &options->include_directories;
    CompilerQueries queries = {.architecture = target.architecture,
                               .cuda_version = compiler->tools.cuda_version,
                               .include_directories = folders->len ? folders->items : none,
                               .system_macro = system_macro,
                               .has_header = has_header,
                               .interrupted = &frontend->interrupted};
    return (BuildSettings){queries, compiler, options, target, frontend};
}
