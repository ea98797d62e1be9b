// The preprocessor and the splitter know nothing of notebooks; an Asker answers their questions.
// The device shares the host's expansion unless a macro that the cell looked up differs there.
#include "notebook/expansion.h"

typedef struct {
    const Notebook *notebook;
    const CompilerQueries *compilers;
    const Cell *cell;
    Side side;
    Arena scratch;
} Asker;

// What nvcc predefines.
static const Macro *builtin_macro(Asker *asker, Str name) {
    int architecture = asker->compilers->architecture * 10,
        version = asker->compilers->cuda_version, value = -1;
    if (str_among(name,
                  "__CUDACC__ __NVCC__ __CUDACC_EXTENDED_LAMBDA__ __CUDACC_RELAXED_CONSTEXPR__"))
        value = 1;
    if (str_is(name, "__CUDACC_VER_MAJOR__")) value = version / 1000;
    if (str_is(name, "__CUDACC_VER_MINOR__")) value = version % 1000 / 10;
    if (str_is(name, "__CUDA_ARCH_LIST__") ||
        (str_is(name, "__CUDA_ARCH__") && asker->side == SIDE_DEVICE))
        value = architecture;
    return value < 0
               ? NULL
               : macro_from_text(arena_printf(&asker->scratch, "%.*s %d", STR_ARG(name), value),
                                 &asker->scratch);
}

static const Macro *find_macro(void *context, Str name, MacroUse use) {
    Asker *asker = context;
    const Macro *macro =
        macros_find(&asker->notebook->macros[asker->side], asker->cell, asker->side, name, use);
    return macro || use == MACRO_DEFINED || !str_starts(name, "__") ? macro
                                                                    : builtin_macro(asker, name);
}

static const Macro *find_system_macro(void *context, Str name, const Includes *own) {
    Asker *asker = context;
    const CompilerQueries *compilers = asker->compilers;
    Includes includes = {0};
    vec_each (include, &asker->notebook->includes)
        vec_push(&includes, *include);
    vec_each (include, own)
        vec_push(&includes, *include);
    Str definition = compilers->system_macro(compilers, name, &includes);
    vec_free(&includes);
    return definition.len ? macro_from_text(definition, &asker->scratch) : NULL;
}

static bool has_system_header(void *context, Str name, bool exactly) {
    const CompilerQueries *compilers = ((Asker *)context)->compilers;
    return compilers->has_header(compilers, name, exactly);
}

static const Item *find_earlier_item(void *context, Str name) {
    static const Item any_variable = {.kind = ITEM_VARIABLE};
    Asker *asker = context;
    if (notebook_variable(asker->notebook, name)) return &any_variable;
    const Items *items = notebook_find(asker->notebook, asker->side, name);
    for (size_t i = items ? items->len : 0; i > 0; i--)
        if (!items->items[i - 1]->is_member) return items->items[i - 1];
    return NULL;
}

void expansion_release(Expansion *expansion) {
    if (!expansion || --expansion->references) return;
    items_free(&expansion->items);
    preprocessed_free(&expansion->text);
    free(expansion);
}

// A constant that a later cell's variable went into stays a constant, and so on: what an item is
// was settled when it ran.
static void keep_kinds(Items *items, const Items *old) {
    for (size_t i = 0; items->len == old->len && i < items->len; i++) {
        Item *item = items->items[i];
        const Item *was = old->items[i];
        bool either = (item->kind == ITEM_VARIABLE || item->kind == ITEM_CONSTANT) &&
                      (was->kind == ITEM_VARIABLE || was->kind == ITEM_CONSTANT);
        if (!either || !str_equal(item->name, was->name)) continue;
        item->kind = was->kind;
        item->run_time_bounds = was->run_time_bounds;
    }
}

static Expansion *expand(Asker *asker, const Surroundings *surroundings, Failure *failure) {
    const Cell *cell = asker->cell;
    Expansion *expansion = alloc_zeroed(sizeof *expansion);
    expansion->references = 1;
    bool ok = preprocess(cell->span, surroundings, &expansion->text, failure);
    // An interrupted question to the compiler was answered wrongly.
    if (*asker->compilers->interrupted) ok = failure_interrupted(failure);
    if (!ok) {
        expansion_release(expansion);
        return NULL;
    }
    expansion->items =
        cell->kind == CELL_STATEMENT
            ? items_as_statement(&expansion->text)
            : items_split(&expansion->text, (EarlierItems){asker, find_earlier_item});
    if (cell->sides[asker->side]) keep_kinds(&expansion->items, &cell->sides[asker->side]->items);
    for (size_t i = 0; i < expansion->items.len; i++) {
        Item *item = expansion->items.items[i];
        item->age = cell->age;
        item->position = (unsigned)i;
        item->is_lasting = cell->kind != CELL_PROGRAM;
        item->is_top_level = !item->scope && item->tokens.begin->source == cell->span.source;
    }
    return expansion;
}

static void adopt(Cell *cell, Side side, Expansion *expansion) {
    cell->sides[side] = expansion;
    cell->reads_files |= expansion->text.sources.len > 1;
    vec_each (query, &expansion->text.queries)
        name_filter_add(&cell->words, query->name);
}

bool cell_expand(Cell *cell, const Notebook *notebook, const CompilerQueries *compilers,
                 bool check_files, Expansions *replaced, Failure *failure) {
    Asker asker = {notebook, compilers, cell, SIDE_HOST, {0}};
    Surroundings surroundings = {&asker,
                                 find_macro,
                                 find_system_macro,
                                 has_system_header,
                                 cell->directory,
                                 compilers->include_directories};
    bool ok = true, files_changed = cell->flaw.len > 0;
    for (Side side = 0; check_files && side < SIDE_COUNT; side++)
        files_changed |= (side == SIDE_HOST || cell->sides[side] != cell->sides[SIDE_HOST]) &&
                         !preprocessed_files_current(&cell->sides[side]->text);
    for (; ok && asker.side < SIDE_COUNT; asker.side++) {
        Expansion *old = cell->sides[asker.side], *host = cell->sides[SIDE_HOST], *fresh = NULL;
        if (asker.side == SIDE_DEVICE && preprocessed_macros_current(&host->text, &surroundings)) {
            if (old != host) (fresh = host)->references++;
        } else if (!old || files_changed ||
                   !preprocessed_macros_current(&old->text, &surroundings)) {
            ok = (fresh = expand(&asker, &surroundings, failure));
        }
        if (fresh && old) vec_push(replaced, old);
        if (fresh) adopt(cell, asker.side, fresh);
    }
    arena_free(&asker.scratch);
    return ok;
}
