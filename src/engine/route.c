#include "engine/route.h"

#include <stdio.h>

// Under nvcc each side sees the other's headers.
static bool may_be_system_name(const JobBuild *refused, const BuildSettings *settings,
                               const Diagnostic *error) {
    Str word = error->token->text;
    if (str_starts(word, "__") || str_starts(word, "atomic") ||
        str_among(word, "sinpi sinpif cospi cospif erfinv erfinvf normcdfinv normcdfinvf"))
        return true;
    if (!error->from_device) return false;
    if (str_ends(word, "_t") || str_contains_any(word, "cuda cufft cublas numeric_limits"))
        return true;
    const CompilerQueries *queries = &settings->queries;
    Failure ignored = {0}; // the cell then fails with the first compiler's error
    SystemMacro macro =
        queries->system_macro(queries, word, &refused->plans[SIDE_HOST].unit.includes, &ignored);
    failure_clear(&ignored);
    return macro.sides[SIDE_DEVICE].len;
}

bool route_nvcc_may_accept(const JobBuild *refused, const BuildSettings *settings,
                           const Failure *failure) {
    const Diagnostic *error = diagnostics_first_error(&refused->diagnostics);
    if (!settings->compiler->tools.nvcc) return false;
    if (failure->kind || !error)
        return failure->kind == FAILURE_COMPILE && refused->host.output.succeeded &&
               !refused->is_compiled;
    if (error->causes & (CAUSE_SYNTAX | CAUSE_MISSING_FILE | CAUSE_HOST_CALLS_DEVICE)) return false;
    if (refused->plans[SIDE_HOST].unit.is_program) return true;
    if (error->causes & CAUSE_UNDECLARED_NAME)
        return error->token && may_be_system_name(refused, settings, error);
    return error->from_device || (error->causes & CAUSE_SPLIT);
}

void route_describe_refusal(const JobBuild *refused, const Failure *failure, char *text,
                            size_t size) {
    const Diagnostic *error = diagnostics_first_error(&refused->diagnostics);
    Str said = buf_str(error ? &error->message : &failure->message), first = str_cut(&said, '\n');
    snprintf(text, size, "code that %s refuses (%.*s)",
             error && !error->from_device ? "the host compiler" : "NVRTC",
             STR_ARG(str_slice(first, 0, size / 2)));
}
