// The host compiler is asked twice, once with nvcc's macros. Names are only guessed to be types,
// and device code is wrong to that compiler. So the answers come as errors, which others cannot
// stop.
#include "engine/library_layouts.h"

#include "emit/probes.h"
#include "emit/tokens.h"
#include "engine/question.h"

typedef struct {
    const JobCells *job;
    const BuildSettings *settings;
    Includes suspects;
    uint64_t hash; // of all that decides their layouts
    bool has_directive;
    Strs types; // that have not been compared
    Arena arena;
} Comparison;

static bool is_suspect(const Library *library) {
    enum { LARGE_LIBRARY_WORDS = 5000 };
    unsigned always_for_nvcc = HEADER_LAUNCHES | HEADER_HAS_DEVICE_VARIABLES;
    if (!library || library->needs_nvcc || (library->traits & always_for_nvcc)) return false;
    // One such as CuTe is made to share its types with a host compiler, and takes seconds to read.
    // engine/split_checks.h compares those that reach a kernel.
    return (library->traits & HEADER_ASKS_FOR_NVCC) &&
           !((library->traits & HEADER_KNOWS_NVRTC) && library->words.used > LARGE_LIBRARY_WORDS);
}

static void find_suspects(Comparison *comparison) {
    Includes includes = notebook_includes(comparison->job->notebook, SIDE_HOST);
    comparison->hash = comparison->settings->queries.flags;
    vec_each (include, &includes) {
        if (!is_suspect(include->library)) continue;
        vec_push(&comparison->suspects, *include);
        comparison->hash = str_hash(include->macros, comparison->hash + include->library->stamp);
    }
    vec_free(&includes);
}

static bool may_have(const Library *library, Str first_name) {
    return map_get(&library->namespaces, first_name) || map_get(&library->words, first_name);
}

// As in `V *p`, `sizeof(V)`, `(V *)p` and `Box<V>`.
static bool stands_as_type(Tokens name) {
    const Token *after = name.end;
    while (token_among(after, "* & && const"))
        after++;
    if (after->kind == TOKEN_WORD) return after == name.end || token_among(after + 1, "= , ; ) [");
    return (after > name.end && token_among(after, ") , >")) || token_is(after, "{") ||
           token_among(name.begin - 2, "sizeof alignof") ||
           (token_is(name.begin - 1, "<") && token_opens_template(name.begin - 1)) ||
           (token_is(name.begin - 3, "using") && token_is(after, ";"));
}

static bool may_be_library_type(const Comparison *comparison, Tokens name) {
    const Token *first = name.begin;
    const Notebook *notebook = comparison->job->notebook;
    if (token_is_builtin_type(first) || token_is_modifier(first) || token_is_system_scalar(first) ||
        str_starts(first->text, "__") || notebook_variable(notebook, first->text) ||
        token_among(first, "std return else do new case class struct typename typedef using auto"))
        return false;
    vec_each (include, &comparison->suspects) {
        const Library *library = include->library;
        if (token_is(first + 1, "::") && map_get(&library->namespaces, first->text))
            return !token_is(name.end, "(") || map_get(&library->classes, name.end[-1].text) ||
                   token_is(name.end - 1, ">");
        if (notebook_find(notebook, SIDE_HOST, first->text)) continue;
        if (map_get(&library->classes, first->text)) return true;
        // Macros may paste a name together, as they do Eigen's Vector3f.
        if ((comparison->has_directive || may_have(library, first->text)) && stands_as_type(name))
            return true;
    }
    return false;
}

static Str key_of(Comparison *comparison, Str type) {
    return arena_printf(&comparison->arena, "%lx %s", comparison->hash, type.data);
}

static void add_type(Comparison *comparison, Tokens name) {
    Buf spelled = {0};
    tokens_spell(&spelled, name);
    Str type = arena_str(&comparison->arena, buf_str(&spelled));
    buf_free(&spelled);
    vec_each (known, &comparison->types)
        if (str_equal(*known, type)) return;
    if (!map_get(&comparison->settings->compiler->libraries.compared, key_of(comparison, type)))
        vec_push(&comparison->types, type);
}

static void add_types(Comparison *comparison, Tokens code) {
    for (const Token *at = code.begin; at < code.end; at++) {
        if (at->kind != TOKEN_WORD || token_among(at - 1, ". ->") ||
            (token_is(at - 1, "::") && !token_is_global_name(at)))
            continue;
        const Token *last;
        Tokens name = {at, skip_name(at, &last)};
        if (name.end > at && may_be_library_type(comparison, name)) add_type(comparison, name);
    }
}

static void add_measured_types(Comparison *comparison, Tokens code) {
    for (const Token *at = code.begin; at + 1 < code.end; at++)
        if (token_among(at, "sizeof alignof") && token_is(at + 1, "("))
            add_types(comparison, token_inside(at + 1));
}

static void add_spelled_types(Comparison *comparison, Str text) {
    TokenVec tokens = {0};
    Failure failure = {0};
    tokens_append(&tokens, tokens_from_text(text, &comparison->arena));
    if (brackets_pair(&tokens, &failure))
        add_types(comparison, tokens_freeze(&tokens, &comparison->arena));
    failure_clear(&failure);
    vec_free(&tokens);
}

static void find_types(Comparison *comparison, const Plan *plan) {
    const Items *lists[] = {&plan->reach.items, &plan->unit.run.steps, &plan->unit.setup.steps};
    // With a template, any type of the host's code may reach the device.
    bool meets_device = false, has_template = false;
    for (size_t i = 0; i < countof(lists); i++) {
        vec_each (item, lists[i]) {
            bool is_for_device = item_has_device_code(*item);
            meets_device |= is_for_device;
            has_template |= is_for_device && item_specifies(*item, SPECIFIES_TEMPLATE);
            comparison->has_directive |= (*item)->kind == ITEM_DIRECTIVE;
        }
    }
    for (size_t i = 0; i < countof(lists); i++) {
        vec_each (item, lists[i]) {
            if (has_template || item_has_device_code(*item) ||
                (meets_device && (*item)->kind == ITEM_TYPE))
                add_types(comparison, (*item)->tokens);
            else
                add_measured_types(comparison, (*item)->tokens);
        }
    }
    vec_each (variable, &plan->unit.variables)
        if (has_template) add_spelled_types(comparison, (*variable)->type);
}

static bool ask(Comparison *comparison, Str said[2], Failure *failure) {
    const BuildSettings *settings = comparison->settings;
    Question question;
    question_begin(&question, comparison->job, SIDE_HOST, settings);
    vec_each (type, &comparison->types)
        reach_add_text(&question.plan.reach, *type);
    question_emit(&question);
    CompilerInput *input = &question.build.input;
    emit_size_probe(&question.plan.unit, &comparison->types, &input->code);
    Str plain =
        arena_printf(&comparison->arena, "%s%s", buf_text(&input->header), buf_text(&input->code));
    question_free(&question);
    Probe probe = settings_probe(settings, failure);
    Str macros = settings_predefined(&probe).host;
    Str texts[] = {plain, arena_printf(&comparison->arena, "%.*s\n#include <cuda_runtime.h>\n%s",
                                       STR_ARG(macros), plain.data)};
    return !failure->kind && probe_errors(&probe, texts, said);
}

// Empty if the compiler could not tell.
static Str find_answer(Comparison *comparison, Str said, size_t index) {
    ptrdiff_t at =
        str_find(said, arena_printf(&comparison->arena, SIZE_PROBE "<%zu, ", index).data);
    Str rest = str_slice(said, at < 0 ? said.len : (size_t)at, said.len);
    return str_cut(&rest, '>');
}

static void require_nvcc(Comparison *comparison, Str type) {
    Str first_name = tokens_from_text(type, &comparison->arena).begin->text;
    comparison->job->notebook->types_may_have_changed = true;
    bool has_owner = false;
    vec_each (include, &comparison->suspects)
        has_owner |= may_have(include->library, first_name);
    vec_each (include, &comparison->suspects)
        if (!include->library->needs_nvcc && (!has_owner || may_have(include->library, first_name)))
            library_index_require_nvcc(&comparison->settings->compiler->libraries,
                                       include->library);
}

static void conclude(Comparison *comparison, const Str said[2]) {
    LibraryIndex *index = &comparison->settings->compiler->libraries;
    for (size_t i = 0; i < comparison->types.len; i++) {
        Str type = comparison->types.items[i], plain = find_answer(comparison, said[0], i),
            for_nvcc = find_answer(comparison, said[1], i);
        if (plain.len && for_nvcc.len && !str_equal(plain, for_nvcc))
            require_nvcc(comparison, type);
        else
            map_put(&index->compared, arena_str(&index->arena, key_of(comparison, type)), index);
    }
}

bool library_layouts_compare(const JobCells *job, const BuildSettings *settings, Failure *failure) {
    if (!settings->compiler->libraries.libraries.used) return true;
    Comparison comparison = {.job = job, .settings = settings};
    find_suspects(&comparison);
    if (comparison.suspects.len) {
        Plan plan;
        plan_host(&plan, job, FORM_WHOLE, SIDE_HOST, (StrList){0});
        find_types(&comparison, &plan);
        plan_free(&plan);
    }
    Str said[2];
    bool ok = !comparison.types.len || ask(&comparison, said, failure);
    if (ok && comparison.types.len) conclude(&comparison, said);
    vec_free(&comparison.suspects);
    vec_free(&comparison.types);
    arena_free(&comparison.arena);
    return ok;
}
