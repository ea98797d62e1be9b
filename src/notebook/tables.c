// A change to a macro expands again the cells that looked it up. That may change their macros in
// turn, so it is repeated until nothing changes.
#include "notebook/tables.h"

#include "notebook/keys.h"

// A cell's macros may depend on a later cell's, and those on an earlier one's again.
enum { MOST_ROUNDS = 8 };

static bool needs_watching(const Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (cell->sides[side]->text.includes.len) return true;
        vec_each (item, &cell->sides[side]->items)
            if ((*item)->scope) return true;
    }
    return cell->reads_files || cell->flaw.len;
}

void tables_drop_watched(Notebook *notebook) {
    size_t kept = 0;
    vec_each (cell, &notebook->watched)
        if (cells_find(&notebook->cells, (*cell)->age)) notebook->watched.items[kept++] = *cell;
    notebook->watched.len = kept;
}

static void add_macros(Notebook *notebook, Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        macros_add(&notebook->macros[side], cell, side, &notebook->first_macro_ages);
    if (cell->standing != STANDING_IN_FORCE || !cell->sides[SIDE_HOST]->pragmas.len) return;
    Cells *pragma_cells = &notebook->pragma_cells;
    vec_push(pragma_cells, cell);
    for (size_t i = pragma_cells->len - 1; i && pragma_cells->items[i - 1]->place > cell->place;
         i--) {
        pragma_cells->items[i] = pragma_cells->items[i - 1];
        pragma_cells->items[i - 1] = cell;
    }
}

void tables_rebuild_macros(Notebook *notebook) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        macros_free(&notebook->macros[side]);
    notebook->pragma_cells.len = 0;
    vec_each (cell, &notebook->cells)
        add_macros(notebook, *cell);
}

static void replay_definitions(Notebook *notebook) {
    notebook->types_may_have_changed = true;
    notebook->watched.len = 0;
    vec_each (cell, &notebook->cells)
        if (needs_watching(*cell)) vec_push(&notebook->watched, *cell);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        definitions_clear(&notebook->definitions[side]);
        vec_each (cell, &notebook->cells)
            definitions_add(&notebook->definitions[side], *cell, side);
    }
}

void tables_rebuild_definitions(Notebook *notebook) {
    replay_definitions(notebook);
    if (keys_update(notebook)) replay_definitions(notebook);
}

static bool reuses_name(const Notebook *notebook, const Cell *cell) {
    vec_each (item, &cell->sides[SIDE_HOST]->items)
        vec_each (name, &(*item)->names)
            if ((*item)->is_nameless ||
                definitions_find(&notebook->definitions[SIDE_HOST], *name) ||
                ((*item)->kind != ITEM_VARIABLE && map_get(&notebook->variables, *name)))
                return true;
    return false;
}

void tables_add(Notebook *notebook, Cell *cell) {
    if (needs_watching(cell)) vec_push(&notebook->watched, cell);
    if (cell->kind == CELL_STATEMENT) return;
    notebook->types_may_have_changed |= reuses_name(notebook, cell);
    const Definitions *table = &notebook->definitions[SIDE_HOST];
    size_t known = table->replacements.len;
    add_macros(notebook, cell);
    for (Side side = 0; side < SIDE_COUNT; side++)
        definitions_add(&notebook->definitions[side], cell, side);
    bool replaces_type = false;
    for (size_t i = known; i < table->replacements.len; i++)
        replaces_type |= table->replacements.items[i].old->kind == ITEM_TYPE;
    if (replaces_type && keys_update(notebook)) replay_definitions(notebook);
}

bool tables_note_change(Notebook *notebook, const Cell *cell) {
    size_t count = cell->shadows.len + cell->sides[SIDE_HOST]->pragmas.len;
    if (cell->sides[SIDE_HOST]->pragmas.len) name_filter_add_all(&notebook->changed_macros);
    vec_each (shadow, &cell->shadows)
        name_filter_add(&notebook->changed_macros, (*shadow)->name);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        count += cell->sides[side]->text.changes.len + cell->sides[side]->text.once.len;
        vec_each (path, &cell->sides[side]->text.once)
            name_filter_add(&notebook->changed_macros, *path);
        vec_each (change, &cell->sides[side]->text.changes)
            name_filter_add(&notebook->changed_macros, change->name);
    }
    notebook->types_may_have_changed |= count > 0; // an object may hold code that used one
    return count > 0;
}

// A flaw that comes or goes adds a NULL to `replaced`.
static void refresh_cell(Notebook *notebook, const CompilerQueries *compilers, Cell *cell,
                         bool files_too, Expansions *replaced) {
    Failure failure = {0};
    size_t definitions = cell->is_stale ? 0 : cell_count_definitions(cell);
    if (cell->is_stale || definitions > cell->most_definitions)
        cell->most_definitions = definitions;
    Cell before = *cell;
    size_t count = replaced->len;
    if (!cell_expand(cell, notebook, compilers, files_too, replaced, &failure) || cell->flaw.len)
        vec_push(replaced, NULL);
    if (replaced->len > count) {
        tables_note_change(notebook, &before);
        tables_note_change(notebook, cell);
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
        bool macros_change = name_filters_may_meet(&macros, &macros);
        vec_each (each, macros_change ? &notebook->cells : &notebook->watched) {
            Cell *cell = *each;
            if (cell->flaw.len || cell->is_stale || (files_too && cell->reads_files) ||
                name_filters_may_meet(&cell->words, &macros))
                refresh_cell(notebook, compilers, cell, files_too, &replaced);
        }
        changed = false;
        if (replaced.len) {
            tables_rebuild_macros(notebook);
            tables_rebuild_definitions(notebook);
        }
        vec_each (old, &replaced) {
            changed |= *old != NULL;
            expansion_release(*old);
        }
        vec_free(&replaced);
    }
}

void tables_refresh(Notebook *notebook, const CompilerQueries *compilers) {
    refresh(notebook, compilers, false);
}

void notebook_refresh(Notebook *notebook, const CompilerQueries *compilers) {
    library_index_refresh(compilers->libraries, compilers->search);
    if (notebook->flags != compiler_queries_state(compilers))
        name_filter_add_all(&notebook->changed_macros);
    notebook->flags = compiler_queries_state(compilers);
    refresh(notebook, compilers, true);
}
