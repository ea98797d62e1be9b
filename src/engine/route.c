// nvcc takes seconds, so it is spared only the errors that are certain to be the user's own, such
// as a missing ; or a misspelt name.
#include "engine/route.h"

#include "emit/headers.h"
#include "emit/libraries.h"
#include "emit/probes.h"
#include "engine/split_checks.h"

#include <stdio.h>

static const Item *find_enclosing(const Plan *plan, const Token *token) {
    vec_each (item, &plan->reach.items) {
        for (const Token *at = (*item)->tokens.begin; token && at < (*item)->tokens.end; at++)
            if (at->source == token->source && at->offset == token->offset) return *item;
    }
    return NULL;
}

static bool has_directive(const Plan *plan, const char *namespaces) {
    vec_each (item, &plan->reach.items)
        if ((*item)->kind == ITEM_DIRECTIVE && tokens_find((*item)->tokens, namespaces))
            return true;
    return false;
}

// Macros may paste its names together, as they do Eigen's Vector3f.
static bool uses_namespace_of(const Plan *plan, const Library *library) {
    vec_each (item, &plan->reach.items)
        if ((*item)->kind == ITEM_DIRECTIVE && token_is((*item)->tokens.begin + 1, "namespace") &&
            map_get(&library->namespaces, (*item)->tokens.begin[2].text))
            return true;
    return false;
}

// Device code may name what is the host's, as long as no kernel comes to use it.
static bool may_leave_unused(const Plan *device, const Token *name) {
    const Item *user = find_enclosing(device, name);
    return token_among(name - 1, "sizeof using") ||
           token_among(name - 2, "sizeof decltype alignof") ||
           (user && (tokens_find(user->tokens, "__host__ constexpr") ||
                     item_specifies(user, SPECIFIES_TEMPLATE)));
}

static bool a_header_declares(const Plan *plan, const BuildSettings *settings, Str name) {
    Compiler *compiler = settings->compiler;
    Build build = {.input.labels = &compiler->labels};
    Diagnostics diagnostics = {0};
    Failure failure = {0};
    emit_name_probe(&plan->unit.includes, name, has_directive(plan, "std"), &build.input);
    bool declares = host_build_start(compiler, &build, settings->options, &failure) &&
                    host_build_finish(compiler, &build, settings->frontend, &failure);
    diagnostics_parse(&diagnostics, build.output.log, &build.input, false);
    vec_each (diagnostic, &diagnostics)
        declares &= !(diagnostic->causes & CAUSE_UNDECLARED_NAME);
    diagnostics_free(&diagnostics);
    failure_clear(&failure);
    build_free(compiler, &build);
    return declares;
}

// Under nvcc each side sees all the headers, and the other's definitions.
static bool may_be_declared(const JobBuild *refused, const BuildSettings *settings,
                            const Diagnostic *error) {
    const Plan *plan = error->from_device ? &refused->device_code.plan : &refused->plans[SIDE_HOST];
    const JobCells *job = refused->plans[SIDE_HOST].job;
    Str word = error->token->text;
    if (error->token->kind != TOKEN_WORD) return false;
    if (notebook_find(job->notebook, SIDE_HOST, word) || map_get(&job->declared, word) ||
        notebook_variable(job->notebook, word))
        return error->from_device && may_leave_unused(plan, error->token);
    if (str_starts(word, "__") || str_starts(word, "atomic") ||
        str_among(word, "sinpi sinpif cospi cospif erfinv erfinvf normcdfinv normcdfinvf") ||
        has_directive(plan, "thrust") ||
        (find_enclosing(plan, error->token) &&
         has_directive(plan, error->from_device ? "cub" : DEVICE_NAMESPACES)))
        return true;
    bool is_withheld = error->from_device;
    vec_each (include, &plan->unit.includes) {
        // Another library may declare more when __CUDACC__ is defined.
        if (include->library && map_get(&include->library->words, word) &&
            (error->from_device || (include->library->traits & HEADER_HAS_DEVICE_CODE)))
            return true;
        if (include->library && error->from_device && uses_namespace_of(plan, include->library))
            return true;
        if (include->library) continue;
        if (!headers_are_stable(&settings->compiler->tools, include->name.text)) return true;
        is_withheld |= !str_contains(buf_str(&refused->host.input.header), include->name.text.data);
    }
    return is_withheld && a_header_declares(plan, settings, word);
}

// The host compiler knows nothing of __syncthreads and the like, which a library's code may use.
static bool is_in_device_library(const Plan *host, const Diagnostic *error) {
    if (error->token && error->token->kind != TOKEN_INCLUDE &&
        !(error->causes & CAUSE_DEVICE_BUILTIN))
        return false;
    vec_each (include, &host->unit.includes)
        if (include->library && (include->library->traits & HEADER_HAS_DEVICE_CODE)) return true;
    return false;
}

// We expand a library's macros as nvcc would, which may not fit the library as g++ reads it.
static bool may_be_macro_for_nvcc(const Plan *host, const Diagnostic *error) {
    return ((error->token && error->token->from_macro) ||
            (error->related && error->related->from_macro)) &&
           libraries_in_use_have(&host->unit, HEADER_ASKS_FOR_NVCC);
}

bool route_nvcc_may_accept(const JobBuild *refused, const BuildSettings *settings,
                           const Failure *failure) {
    const Diagnostic *error = diagnostics_first_error(&refused->diagnostics);
    const Plan *host = &refused->plans[SIDE_HOST];
    if (!settings->compiler->tools.nvcc) return false;
    // nvcc would make up a definition, which holds zero.
    if (error && split_lacks_variable(host->job, error)) return false;
    if (failure->kind || !error)
        return failure->kind == FAILURE_COMPILE && refused->host.output.succeeded &&
               !refused->is_compiled;
    // To the host compiler, a library's kernel is a host function.
    if ((error->causes & CAUSE_HOST_CALLS_DEVICE) &&
        libraries_in_use_have(&host->unit, HEADER_HAS_KERNELS))
        return true;
    if (error->causes &
        (CAUSE_SYNTAX | CAUSE_MISSING_FILE | CAUSE_HOST_CALLS_DEVICE | CAUSE_ARCHITECTURE))
        return false;
    if (host->unit.is_program || is_in_device_library(host, error)) return true;
    if (error->causes & CAUSE_UNDECLARED_NAME)
        return error->token && may_be_declared(refused, settings, error);
    if (error->from_device || (error->causes & CAUSE_SPLIT) || may_be_macro_for_nvcc(host, error))
        return true;
    // The host's view of device code is rewritten, and lacks the headers that are for the device.
    const Item *item = find_enclosing(host, error->token);
    if (item && item->kind == ITEM_TYPE && has_directive(host, DEVICE_NAMESPACES)) return true;
    return item && (item_has_device_code(item) || plan_names_device_library(host, item));
}

void route_describe_refusal(const JobBuild *refused, const Failure *failure, char *text,
                            size_t size) {
    const Diagnostic *error = diagnostics_first_error(&refused->diagnostics);
    Str said = buf_str(error ? &error->message : &failure->message), first = str_cut(&said, '\n');
    Str shown = str_slice(first, 0, size / 2);
    snprintf(text, size, "code that %s refuses (%.*s%s)",
             error && !error->from_device ? "the host compiler" : "NVRTC", STR_ARG(shown),
             shown.len < first.len ? "..." : "");
}

static bool may_launch_library_kernel(const Item *item) {
    static const char without_kernels[] =
        "device_vector host_vector universal_vector device_ptr device_reference raw_pointer_cast "
        "device_pointer_cast copy copy_n complex pair make_pair tuple make_tuple get host seq "
        "default_random_engine uniform_int_distribution uniform_real_distribution";
    for (const Token *at = item->tokens.begin; at + 2 < item->tokens.end; at++) {
        if (token_is(at, "thrust") && token_is(at + 1, "::") &&
            !token_among(at + 2, without_kernels))
            return true;
        if (token_is(at, "cub") && str_starts(at[2].text, "Device")) return true;
    }
    // A new vector is filled by a kernel, unless it is a copy.
    return tokens_find(item->tokens, "resize") ||
           (tokens_find(item->tokens, "device_vector") && item->kind == ITEM_VARIABLE &&
            !tokens_find(item->tokens, "="));
}

bool route_may_spare_nvcc(const Plan *host, const BuildSettings *settings) {
    const Unit *unit = &host->unit;
    if (unit->is_program || !settings->compiler->tools.nvcc || !headers_need_nvcc(unit))
        return false;
    const Items *lists[] = {&host->reach.items, &unit->run.steps, &unit->setup.steps};
    for (size_t i = 0; i < countof(lists); i++)
        vec_each (item, lists[i])
            if (may_launch_library_kernel(*item)) return false;
    return true;
}

bool route_has_linked_kernel(const Plan *host, const BuildSettings *settings) {
    if (!settings->options->link.len || (!host->unit.run.steps.len && !host->unit.is_program))
        return false;
    vec_each (each, &host->reach.items) {
        bool is_missing = item_is_kernel(*each) && (*each)->is_forward;
        vec_each (other, &host->reach.items)
            is_missing =
                is_missing && ((*other)->is_forward || !str_equal((*other)->name, (*each)->name));
        if (is_missing) return true;
    }
    return false;
}
