// The preprocessor and the splitter know nothing of notebooks; an Asker answers their questions.
// The device shares the host's expansion unless a macro that the cell looked up differs there.
#include "notebook/expansion.h"

#include "notebook/pragmas.h"

typedef struct {
    const Notebook *notebook;
    const CompilerQueries *compilers;
    const Cell *cell;
    Side side;
    Strs pragmas;
    bool is_for_part; // of the cell, which sees the macros that the rest of it defines
    Arena scratch;
    bool asked_compilers, sides_differ; // during this expansion
    Failure unanswered;                 // why a compiler gave no answer
} Asker;

const Macro *cell_macro_at_end(const Cell *cell, const Notebook *notebook, Side side, Str name,
                               MacroUse use) {
    const MacroChange *own = map_get(&cell->sides[side]->macros_left, name);
    return own ? own->macro : macros_find(&notebook->macros[side], cell, side, name, use);
}

static const Macro *find_macro(void *context, Str name, MacroUse use) {
    Asker *asker = context;
    if (asker->is_for_part)
        return cell_macro_at_end(asker->cell, asker->notebook, asker->side, name, use);
    return macros_find(&asker->notebook->macros[asker->side], asker->cell, asker->side, name, use);
}

static bool may_ask(Asker *asker) {
    asker->asked_compilers = true;
    return !asker->unanswered.kind;
}

static const Macro *find_system_macro(void *context, Str name, const Includes *own) {
    Asker *asker = context;
    if (!may_ask(asker)) return NULL;
    Includes includes = {0};
    if (own) {
        vec_each (include, &asker->notebook->includes)
            vec_push(&includes, *include);
        // As of -include, in a program.
        for (size_t i = asker->notebook->settled; i < asker->notebook->cells.len; i++) {
            const Cell *earlier = asker->notebook->cells.items[i];
            vec_each (include, &earlier->sides[SIDE_HOST]->text.includes)
                if (earlier->age < asker->cell->age) vec_push(&includes, *include);
        }
        vec_each (include, own)
            vec_push(&includes, *include);
    }
    SystemMacro macro = asker->compilers->system_macro(asker->compilers, name,
                                                       own ? &includes : NULL, &asker->unanswered);
    vec_free(&includes);
    asker->sides_differ |= !str_equal(macro.sides[SIDE_HOST], macro.sides[SIDE_DEVICE]);
    Str definition = macro.sides[asker->side];
    return definition.len ? macro_from_text(definition, &asker->scratch) : NULL;
}

static bool is_usual_macro(void *context, Str name) {
    Asker *asker = context;
    return !may_ask(asker) ||
           asker->compilers
               ->system_macro(asker->compilers, name, &(Includes){0}, &asker->unanswered)
               .sides[SIDE_HOST]
               .len;
}

static bool has_system_header(void *context, Str name, bool exactly) {
    Asker *asker = context;
    // Other flags may find another header, but an #include is held back all the same.
    if (exactly ? !may_ask(asker) : asker->unanswered.kind) return false;
    return asker->compilers->has_header(asker->compilers, name, exactly, &asker->unanswered);
}

static long run_test(void *context, Str test, Str argument) {
    Asker *asker = context;
    if (!may_ask(asker)) return 0;
    return asker->compilers->run_test(asker->compilers, test, argument, &asker->unanswered);
}

// Without an id from the editor, only the same text counts as the same cell.
static uint64_t identify_text(const Cell *cell, const Source *source) {
    if (source != cell->span.source) return str_hash(str_from(source->name), 0);
    return str_hash(cell->id.len ? cell->id : source->text, 0);
}

static unsigned counter(void *context, const Source *source, unsigned nth) {
    const Cell *cell = ((Asker *)context)->cell;
    // Each stretch between magic lines counts its uses from 0.
    uint64_t stretch =
        source == cell->span.source ? source_position(source, cell->span.start).line : 0;
    return numbering_counter(cell->numbering, identify_text(cell, source) + stretch, nth);
}

static Str line_name(void *context, const Source *source, Str name) {
    Asker *asker = context;
    return numbering_line_name(asker->cell->numbering, identify_text(asker->cell, source), name,
                               &asker->scratch);
}

static bool was_left_pushed(void *context, Str name) {
    const Asker *asker = context;
    const unsigned *age = map_get(&asker->notebook->first_push_ages, name);
    return age && *age < asker->cell->age;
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

static const Item *find_earlier_item_in(void *context, Str path, Str name) {
    Asker *asker = context;
    return item_last_in(notebook_find(asker->notebook, asker->side, name), path);
}

void expansion_release(Expansion *expansion) {
    if (!expansion || --expansion->references) return;
    items_free(&expansion->items);
    map_free(&expansion->macros_left);
    map_free(&expansion->macros_used);
    vec_free(&expansion->pragmas);
    preprocessed_free(&expansion->text);
    free(expansion);
}

static bool holds_value(const Item *item) {
    return item->kind == ITEM_VARIABLE || item->kind == ITEM_CONSTANT;
}

// A constant that a later cell's variable went into stays a constant, and so on: what an item is
// was settled when it ran.
static void keep_kinds(Items *items, const Items *old) {
    Arena arena = {0};
    Map by_mark = {0};
    vec_each (was, old)
        if (holds_value(*was))
            map_put(&by_mark, arena_printf(&arena, "%lx", cell_item_mark(*was)), *was);
    vec_each (item, items) {
        const Item *was =
            holds_value(*item)
                ? map_get(&by_mark, arena_printf(&arena, "%lx", cell_item_mark(*item)))
                : NULL;
        if (!was) continue;
        (*item)->kind = was->kind;
        (*item)->run_time_bounds = was->run_time_bounds;
    }
    map_free(&by_mark);
    arena_free(&arena);
}

static void index_macros(Expansion *expansion) {
    vec_each (change, &expansion->text.changes)
        if (change->macro) map_put(&expansion->macros_left, change->name, change);
    vec_each (query, &expansion->text.queries)
        if (query->answer && query->use != MACRO_DEFINED)
            map_put(&expansion->macros_used, query->name, query);
}

// A header that was read may turn out to be a part of a library further down.
static bool preprocess_with_libraries(Span text, const Surroundings *surroundings,
                                      Preprocessed *result, Failure *failure) {
    for (;;) {
        unsigned version = surroundings->libraries->version;
        bool ok = preprocess(text, surroundings, result, failure);
        if (version == surroundings->libraries->version) return ok;
        preprocessed_free(result);
        *result = (Preprocessed){0};
        failure_clear(failure);
    }
}

static Expansion *expand(Asker *asker, const Surroundings *surroundings, Failure *failure) {
    const Cell *cell = asker->cell;
    Expansion *expansion = alloc_zeroed(sizeof *expansion);
    expansion->references = 1;
    asker->asked_compilers = asker->sides_differ = false;
    bool ok = preprocess_with_libraries(cell->span, surroundings, &expansion->text, failure);
    // Other flags or an edit may change which of its headers are libraries, and their settings.
    vec_each (include, &expansion->text.includes)
        asker->asked_compilers |= include->library != NULL;
    expansion->asked_compilers = asker->asked_compilers || expansion->text.sources.len > 1;
    expansion->sides_differ = asker->sides_differ;
    expansion->flags = compiler_queries_state(asker->compilers);
    if (asker->unanswered.kind) {
        failure_clear(failure);
        *failure = asker->unanswered;
        ok = false;
    }
    if (!ok) {
        expansion_release(expansion);
        return NULL;
    }
    index_macros(expansion);
    expansion->pragmas = pragmas_left_by(expansion->text.tokens);
    expansion->pragmas_before = pragmas_hash(&asker->pragmas);
    expansion->items =
        cell->kind == CELL_STATEMENT
            ? items_as_statement(&expansion->text)
            : items_split(&expansion->text, (EarlierItems){asker, find_earlier_item,
                                                           find_earlier_item_in, asker->pragmas});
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
    cell->reads_files |= expansion->text.sources.len > 1 || expansion->text.absent.len;
    vec_each (query, &expansion->text.queries)
        name_filter_add(&cell->words, query->name);
}

static Surroundings surroundings_of(Asker *asker) {
    bool is_alone = asker->cell->kind == CELL_PROGRAM;
    return (Surroundings){.context = asker,
                          .find_macro = find_macro,
                          .find_system_macro = find_system_macro,
                          .has_system_header = has_system_header,
                          .run_test = run_test,
                          .counter = is_alone ? NULL : counter,
                          .line_name = is_alone ? NULL : line_name,
                          .was_left_pushed = was_left_pushed,
                          .directory = asker->cell->directory,
                          .search = asker->compilers->search,
                          .libraries = asker->compilers->libraries,
                          .is_usual_macro = is_usual_macro,
                          .is_cut = asker->cell->is_cut && !asker->is_for_part};
}

bool cell_preprocess_part(const Cell *cell, const Notebook *notebook,
                          const CompilerQueries *compilers, Side side, Span part,
                          Preprocessed *result) {
    Asker asker = {.notebook = notebook,
                   .compilers = compilers,
                   .cell = cell,
                   .side = side,
                   .is_for_part = true};
    Surroundings surroundings = surroundings_of(&asker);
    Failure ignored = {0};
    bool ok = preprocess(part, &surroundings, result, &ignored) && !asker.unanswered.kind;
    failure_clear(&ignored);
    failure_clear(&asker.unanswered);
    arena_free(&asker.scratch);
    return ok;
}

static bool has_edited_files(const Cell *cell) {
    const Expansion *host = cell->sides[SIDE_HOST], *device = cell->sides[SIDE_DEVICE];
    return !preprocessed_files_current(&host->text) ||
           (device != host && !preprocessed_files_current(&device->text));
}

bool cell_expand(Cell *cell, const Notebook *notebook, const CompilerQueries *compilers,
                 bool check_files, Expansions *replaced, Failure *failure) {
    Asker asker = {.notebook = notebook,
                   .compilers = compilers,
                   .cell = cell,
                   .side = SIDE_HOST,
                   .pragmas = pragmas_before(&notebook->pragma_cells, cell)};
    Surroundings surroundings = surroundings_of(&asker);
    bool ok = true, files_changed = cell->flaw.len > 0 || cell->is_stale;
    files_changed |= cell->sides[SIDE_HOST] &&
                     cell->sides[SIDE_HOST]->pragmas_before != pragmas_hash(&asker.pragmas);
    if (check_files && has_edited_files(cell)) {
        files_changed = true;
        if (!cell->files_edited_at) cell->files_edited_at = notebook->next_age;
    }
    for (; ok && asker.side < SIDE_COUNT; asker.side++) {
        Expansion *old = cell->sides[asker.side], *host = cell->sides[SIDE_HOST], *fresh = NULL;
        if (asker.side == SIDE_DEVICE && !host->sides_differ &&
            preprocessed_macros_current(&host->text, &surroundings)) {
            if (old != host) (fresh = host)->references++;
        } else if (!old || files_changed || (old == host && asker.side == SIDE_DEVICE) ||
                   (old->asked_compilers && old->flags != compiler_queries_state(compilers)) ||
                   !preprocessed_macros_current(&old->text, &surroundings)) {
            ok = (fresh = expand(&asker, &surroundings, failure));
        }
        if (fresh && old) vec_push(replaced, old);
        if (fresh) adopt(cell, asker.side, fresh);
    }
    cell->is_stale = false;
    vec_free(&asker.pragmas);
    arena_free(&asker.scratch);
    return ok;
}
