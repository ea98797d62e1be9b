// A cell is added on trial, and then settled or taken back. A change to a macro expands again the
// cells that looked it up. A cell is forgotten once no definition, macro or variable comes from it.
#include "notebook/notebook.h"

#include "emit/constants.h"
#include "emit/tokens.h"
#include "notebook/expansion.h"
#include "notebook/variables.h"
#include "source/cell.h"

#include <unistd.h>

// A cell's macros may depend on a later cell's, and those on an earlier one's again.
enum { MOST_ROUNDS = 8 };

static void cell_free(Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        expansion_release(cell->sides[side]);
    source_release(cell->span.source);
    buf_free(&cell->flaw);
    vec_free(&cell->shadows);
    arena_free(&cell->arena);
    free(cell);
}

void notebook_free(Notebook *notebook) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        macros_free(&notebook->macros[side]);
        definitions_free(&notebook->definitions[side]);
    }
    vec_each (cell, &notebook->cells)
        cell_free(*cell);
    vec_each (include, &notebook->includes)
        source_release(include->name.source);
    for (size_t i = 0; i < notebook->variables.cap; i++)
        variable_release(notebook->variables.slots[i].value);
    vec_free(&notebook->cells);
    vec_free(&notebook->includes);
    vec_free(&notebook->retired);
    map_free(&notebook->variables);
    map_free(&notebook->first_macro_ages);
    map_free(&notebook->own_names);
    arena_free(&notebook->arena);
    *notebook = (Notebook){0};
}

static void add_to_tables(Notebook *notebook, const Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        macros_add(&notebook->macros[side], cell, side, &notebook->first_macro_ages);
        definitions_add(&notebook->definitions[side], cell, side);
    }
}

static void rebuild_macros(Notebook *notebook) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        macros_free(&notebook->macros[side]);
        vec_each (cell, &notebook->cells)
            macros_add(&notebook->macros[side], *cell, side, &notebook->first_macro_ages);
    }
}

static void rebuild_definitions(Notebook *notebook) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        definitions_clear(&notebook->definitions[side]);
        vec_each (cell, &notebook->cells)
            definitions_add(&notebook->definitions[side], *cell, side);
    }
}

// For a cell that comes or goes. Returns whether it changes any macro.
static bool note_macros(Notebook *notebook, const Cell *cell) {
    size_t count = cell->shadows.len;
    vec_each (shadow, &cell->shadows)
        name_filter_add(&notebook->changed_macros, (*shadow)->name);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        count += cell->sides[side]->text.changes.len;
        vec_each (change, &cell->sides[side]->text.changes)
            name_filter_add(&notebook->changed_macros, change->name);
    }
    return count > 0;
}

// A flaw that comes or goes adds a NULL to `replaced`.
static void refresh_cell(Notebook *notebook, const CompilerQueries *compilers, Cell *cell,
                         bool files_too, Expansions *replaced) {
    Failure failure = {0};
    Cell before = *cell;
    size_t count = replaced->len;
    if (!cell_expand(cell, notebook, compilers, files_too, replaced, &failure) || cell->flaw.len)
        vec_push(replaced, NULL);
    if (replaced->len > count) {
        note_macros(notebook, &before);
        note_macros(notebook, cell);
    }
    buf_free(&cell->flaw);
    cell->flaw = failure.message;
}

static void refresh(Notebook *notebook, const CompilerQueries *compilers, bool files_too) {
    bool changed = true;
    for (int round = 0; changed && round < MOST_ROUNDS; round++, files_too = false) {
        NameFilter macros = notebook->changed_macros;
        notebook->changed_macros = (NameFilter){0};
        // The tables point into the old expansions until they are rebuilt.
        Expansions replaced = {0};
        vec_each (each, &notebook->cells) {
            Cell *cell = *each;
            if (cell->flaw.len || (files_too && cell->reads_files) ||
                name_filters_may_meet(&cell->words, &macros))
                refresh_cell(notebook, compilers, cell, files_too, &replaced);
        }
        changed = false;
        if (replaced.len) {
            rebuild_macros(notebook);
            rebuild_definitions(notebook);
        }
        vec_each (old, &replaced) {
            changed |= *old != NULL;
            expansion_release(*old);
        }
        vec_free(&replaced);
    }
}

void notebook_refresh(Notebook *notebook, const CompilerQueries *compilers) {
    if (notebook->flags != compilers->flags) name_filter_add_all(&notebook->changed_macros);
    notebook->flags = compilers->flags;
    refresh(notebook, compilers, true);
}

static Cell *new_cell(Notebook *notebook, CellKind kind, Span span, Str id) {
    Cell *cell = alloc_zeroed(sizeof *cell);
    *cell = (Cell){.kind = kind, .age = ++notebook->next_age, .span = span};
    source_retain(span.source);
    cell->id = arena_str(&cell->arena, id);
    char *here = getcwd(NULL, 0);
    cell->directory = arena_str(&cell->arena, str_from(here ? here : ".")).data;
    free(here);
    // After `#define N 8`, `const int N = 16;` means to redefine N, not to assign to 8. A macro
    // that stands for its own name leaves the word alone.
    Strs declared = {0};
    if (kind != CELL_FORCED && kind != CELL_STATEMENT)
        cell_declared_names(span, &cell->arena, &declared);
    vec_each (name, &declared) {
        const Macro *macro = macros_latest(&notebook->macros[SIDE_HOST], *name, NULL);
        if (macro && !macro->takes_arguments)
            vec_push(
                &cell->shadows,
                macro_from_text(arena_printf(&cell->arena, "%1$s %1$s", name->data), &cell->arena));
    }
    vec_free(&declared);
    return cell;
}

static bool names_older_value(const Notebook *notebook, const Cell *cell, Str name) {
    const Items *items = notebook_find(notebook, SIDE_HOST, name);
    const Item *latest = items ? vec_last(items) : NULL;
    return notebook_variable(notebook, name) ||
           (latest && latest->kind == ITEM_CONSTANT && !latest->scope && latest->age < cell->age);
}

// Older code that used a constant N does not see a new macro N, so it is given a new constant.
static void alias_new_macros(Notebook *notebook, const CompilerQueries *compilers,
                             const Cell *cell) {
    Buf text = {0};
    vec_each (change, &cell->sides[SIDE_HOST]->text.changes) {
        const Macro *macro = change->macro;
        if (!macro || macro->takes_arguments || macro->body.begin == macro->body.end ||
            !names_older_value(notebook, cell, macro->name))
            continue;
        emit_constant_from_macro(&text, macro);
    }
    Failure ignored = {0};
    if (text.len)
        notebook_add_text(notebook, compilers, CELL_ALIAS, cell->span.source->name, buf_str(&text),
                          &ignored);
    failure_clear(&ignored);
    buf_free(&text);
}

Cell *notebook_add(Notebook *notebook, const CompilerQueries *compilers, CellKind kind, Span span,
                   Str id, Failure *failure) {
    Cell *cell = new_cell(notebook, kind, span, id);
    Expansions none = {0};
    if (!cell_expand(cell, notebook, compilers, false, &none, failure)) {
        cell_free(cell);
        return NULL;
    }
    vec_push(&notebook->cells, cell);
    if (kind != CELL_STATEMENT) add_to_tables(notebook, cell);
    bool macros_change = note_macros(notebook, cell);
    // First, as a new macro may expand the constant's own name away.
    if (kind != CELL_ALIAS && kind != CELL_STATEMENT) alias_new_macros(notebook, compilers, cell);
    if (macros_change) refresh(notebook, compilers, false);
    return cell;
}

Cell *notebook_add_text(Notebook *notebook, const CompilerQueries *compilers, CellKind kind,
                        const char *name, Str text, Failure *failure) {
    Source *source = source_new(name, text);
    Cell *cell = notebook_add(notebook, compilers, kind, span_whole(source), str_from(""), failure);
    source_release(source);
    return cell;
}

static void add_include(Includes *includes, const Include *include) {
    vec_each (known, includes) {
        if (!str_equal(known->name.text, include->name.text)) continue;
        known->macros = include->macros;
        return;
    }
    vec_push(includes, *include);
}

// What must be remembered of a cell after it is gone.
static void remember(Notebook *notebook, const Cell *cell, Side side) {
    const Preprocessed *text = &cell->sides[side]->text;
    vec_each (change, &text->changes) {
        if (change->macro && !map_get(&notebook->first_macro_ages, change->name))
            map_put(&notebook->first_macro_ages, arena_str(&notebook->arena, change->name),
                    arena_copy(&notebook->arena, &cell->age, sizeof cell->age));
    }
    vec_each (include, &text->includes) {
        Include kept = *include;
        kept.name.text = arena_str(&notebook->arena, kept.name.text);
        kept.macros = arena_str(&notebook->arena, kept.macros);
        size_t count = notebook->includes.len;
        add_include(&notebook->includes, &kept);
        if (notebook->includes.len > count) source_retain(kept.name.source);
    }
}

static bool defines_anything(const Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        vec_each (item, &cell->sides[side]->items)
            if ((*item)->kind != ITEM_STATEMENT && (*item)->kind != ITEM_VARIABLE) return true;
    return false;
}

// `alive` is indexed by age.
static void keep_cells(Notebook *notebook, const CompilerQueries *compilers, const bool *alive,
                       bool were_in_force) {
    Cells gone = {0};
    size_t kept = 0;
    bool macros_change = false, definitions_change = false;
    vec_each (cell, &notebook->cells) {
        if (alive[(*cell)->age])
            notebook->cells.items[kept++] = *cell;
        else
            vec_push(&gone, *cell);
    }
    notebook->settled = notebook->cells.len = kept;
    vec_each (cell, &gone) {
        macros_change |= note_macros(notebook, *cell);
        definitions_change |= were_in_force && defines_anything(*cell);
    }
    if (macros_change) rebuild_macros(notebook);
    if (definitions_change) rebuild_definitions(notebook);
    vec_each (cell, &gone)
        cell_free(*cell);
    vec_free(&gone);
    if (macros_change && were_in_force) refresh(notebook, compilers, false);
}

void notebook_settle(Notebook *notebook, const CompilerQueries *compilers, size_t kept) {
    bool *alive = alloc_zeroed(notebook->next_age + 1);
    for (size_t i = 0; i < notebook->settled + kept; i++) {
        const Cell *cell = notebook->cells.items[i];
        alive[cell->age] = true;
        for (Side side = 0; i >= notebook->settled && side < SIDE_COUNT; side++)
            remember(notebook, cell, side);
    }
    keep_cells(notebook, compilers, alive, true);

    memset(alive, 0, notebook->next_age + 1);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        macros_mark_owners(&notebook->macros[side], alive);
        definitions_mark_owners(&notebook->definitions[side], alive);
    }
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        const NotebookVariable *variable = notebook->variables.slots[i].value;
        if (variable && variable->state == VARIABLE_LIVE) variable_mark_cells(variable, alive);
    }
    keep_cells(notebook, compilers, alive, false);
    free(alive);
}

void notebook_make_variable(Notebook *notebook, const Cell *cell, unsigned position,
                            unsigned run_time_bounds) {
    const Item *model = cell->sides[SIDE_HOST]->items.items[position];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        vec_each (item, &cell->sides[side]->items) {
            const Token *name = (*item)->declarator.name;
            if (!name || !token_is_copy_of(name, model->declarator.name)) continue;
            (*item)->kind = ITEM_VARIABLE;
            (*item)->run_time_bounds = run_time_bounds;
            item_forget_forms(*item);
        }
    }
    rebuild_definitions(notebook);
}

void notebook_remove_forced_cells(Notebook *notebook, const CompilerQueries *compilers) {
    bool *alive = alloc_zeroed(notebook->next_age + 1);
    vec_each (cell, &notebook->cells)
        alive[(*cell)->age] = (*cell)->kind != CELL_FORCED;
    keep_cells(notebook, compilers, alive, true);
    free(alive);
}

static bool defines(const Items *items) {
    for (size_t i = 0; items && i < items->len; i++)
        if (!items->items[i]->is_forward) return true;
    return false;
}

const Items *notebook_find(const Notebook *notebook, Side side, Str name) {
    const Items *items = definitions_find(&notebook->definitions[side], name);
    const Items *imported =
        notebook->imports && !defines(items) ? notebook_find(notebook->imports, side, name) : NULL;
    if (imported) return imported;
    // A definition in a namespace can be named past the variable.
    for (size_t i = 0; items && i < items->len; i++)
        if (item_path(items->items[i]).len) return items;
    return notebook_variable(notebook, name) ? NULL : items;
}

NotebookVariable *notebook_variable(const Notebook *notebook, Str name) {
    NotebookVariable *variable = map_get(&notebook->variables, name);
    const Items *items =
        variable ? definitions_find(&notebook->definitions[SIDE_HOST], name) : NULL;
    for (size_t i = 0; items && i < items->len; i++) {
        const Item *item = items->items[i];
        if (item->age > variable->age && !item_path(item).len && !item->is_forward) return NULL;
    }
    return variable;
}

const Cell *notebook_cell(const Notebook *notebook, unsigned age) {
    size_t low = 0, high = notebook->cells.len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const Cell *cell = notebook->cells.items[middle];
        if (cell->age == age) return cell;
        if (cell->age < age)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

NameKind notebook_kind_of(void *notebook, Str name) {
    const Items *items = notebook_find(notebook, SIDE_HOST, name);
    if (notebook_variable(notebook, name)) return NAME_VALUE;
    return !items ? NAME_UNKNOWN : vec_last(items)->kind == ITEM_TYPE ? NAME_TYPE : NAME_VALUE;
}

Includes notebook_includes(const Notebook *notebook, Side side) {
    Includes includes =
        notebook->imports ? notebook_includes(notebook->imports, side) : (Includes){0};
    vec_each (include, &includes)
        include->leads = true;
    vec_each (include, &notebook->includes)
        add_include(&includes, include);
    vec_each (cell, &notebook->cells)
        vec_each (include, &(*cell)->sides[side]->text.includes)
            add_include(&includes, include);
    return includes;
}
