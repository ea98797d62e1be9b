// A cell is added on trial, and then settled or taken back. It is forgotten once no definition,
// macro or variable comes from it, so the work for each cell grows only with what is in force.
#include "notebook/notebook.h"

#include "emit/constants.h"
#include "emit/tokens.h"
#include "notebook/edit.h"
#include "notebook/failed_edits.h"
#include "notebook/tables.h"
#include "notebook/variables.h"
#include "source/cell.h"

#include <unistd.h>

static void cell_free(Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        expansion_release(cell->sides[side]);
    source_release(cell->span.source);
    buf_free(&cell->flaw);
    vec_free(&cell->shadows);
    vec_free(&cell->supplants);
    map_free(&cell->gone);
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
    edit_history_free(notebook);
    failed_edits_free(notebook);
    vec_free(&notebook->cells);
    vec_free(&notebook->watched);
    map_free(&notebook->ids);
    vec_free(&notebook->pragma_cells);
    vec_free(&notebook->set_aside);
    vec_free(&notebook->includes);
    vec_free(&notebook->retired);
    vec_free(&notebook->pinned);
    vec_free(&notebook->destructor_uses);
    buf_free(&notebook->late_notes);
    map_free(&notebook->variables);
    map_free(&notebook->first_macro_ages);
    map_free(&notebook->first_push_ages);
    map_free(&notebook->own_names);
    numbering_free(&notebook->numbering);
    arena_free(&notebook->arena);
    *notebook = (Notebook){0};
}

static Cell *new_cell(Notebook *notebook, CellKind kind, Span span, Str id) {
    Cell *cell = alloc_zeroed(sizeof *cell);
    *cell = (Cell){.kind = kind, .age = ++notebook->next_age, .span = span};
    cell->run = notebook->edit.run ? notebook->edit.run : cell->age;
    cell->place = notebook->edit.place ? notebook->edit.place : cell->age;
    cell->first_run = notebook->edit.first_run ? notebook->edit.first_run : cell->run;
    cell->numbering = &notebook->numbering;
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
        if (macro ? !macro->takes_arguments && !macro->is_undefinition
                  : edit_withdrew_macro(notebook, *name))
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

static bool was_defined_by_same_cell(const Notebook *notebook, const Cell *cell, Str name) {
    const NotebookVariable *variable = notebook_variable(notebook, name);
    const Items *items = notebook_find(notebook, SIDE_HOST, name);
    if (!variable && !items) return false;
    const Cell *owner = notebook_cell(notebook, variable ? variable->age : vec_last(items)->age);
    return owner && owner->run != cell->run && owner->first_run == cell->first_run;
}

// A macro that an edit brings reaches the cells below, unless it may only be a parameter's name
// there. For a plain number, a constant takes its place.
static void find_supplanting_macros(const Notebook *notebook, Cell *cell) {
    vec_each (change, &cell->sides[SIDE_HOST]->text.changes) {
        const Macro *macro = change->macro;
        if (!macro || macro->is_undefinition || cell->first_run == cell->run) continue;
        bool is_number = macro->body.begin + 1 == macro->body.end &&
                         names_older_value(notebook, cell, macro->name);
        if (macro->takes_arguments ||
            token_is_builtin_type(&(Token){.text = macro->name, .kind = TOKEN_WORD}) ||
            (!is_number && was_defined_by_same_cell(notebook, cell, macro->name)))
            vec_push(&cell->supplants, arena_str(&cell->arena, macro->name));
    }
}

// Older code that used a constant N does not see a new macro N, so it is given a new constant.
static void alias_new_macros(Notebook *notebook, const CompilerQueries *compilers,
                             const Cell *cell) {
    Buf text = {0};
    vec_each (change, &cell->sides[SIDE_HOST]->text.changes) {
        const Macro *macro = change->macro;
        if (!macro || macro->is_undefinition || macro->takes_arguments ||
            macro->body.begin == macro->body.end || !names_older_value(notebook, cell, macro->name))
            continue;
        emit_constant_from_macro(&text, macro);
    }
    Failure ignored = {0};
    if (text.len) {
        Source *source = source_new(cell->span.source->name, buf_str(&text));
        notebook_add(notebook, compilers, CELL_ALIAS, span_whole(source), cell->id, &ignored);
        source_release(source);
    }
    failure_clear(&ignored);
    buf_free(&text);
}

// Whether an edit of `old` has put the item into a namespace, where there was none of its name.
static bool has_moved_from(const Item *item, const Cell *old) {
    return item_path(item).len && !item->replaces_since && !item->is_member && old &&
           old->first_run == item->first_run && old->run < item->run;
}

// The one at global scope would stay, and be found first.
static void set_aside_moved(Notebook *notebook, const Cell *cell) {
    vec_each (item, &cell->sides[SIDE_HOST]->items) {
        if (!(*item)->scope || !(*item)->names.len) continue;
        const Items *namesakes = notebook_find(notebook, SIDE_HOST, (*item)->name);
        for (size_t i = namesakes ? namesakes->len : 0; i-- > 0;) {
            const Item *old = namesakes->items[i];
            if (!item_path(old).len && has_moved_from(*item, notebook_cell(notebook, old->age)))
                notebook_set_aside(notebook, old);
        }
    }
}

// The edited function is then an overload, which stands where its own cell does.
static void uncover_functions(Notebook *notebook, const Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const Item *cover;
        while ((cover = definitions_find_uncovering(&notebook->definitions[side], &notebook->cells,
                                                    cell, side))) {
            Str name = cover->name;
            notebook_set_aside(notebook, cover);
            for (Side each = 0; each < SIDE_COUNT; each++)
                vec_each (item, &cell->sides[each]->items)
                    if (str_equal((*item)->name, name) && item_first_age(*item) < cell->first_run)
                        (*item)->replaces_since = cell->first_run;
        }
    }
}

Cell *notebook_add(Notebook *notebook, const CompilerQueries *compilers, CellKind kind, Span span,
                   Str id, Failure *failure) {
    Cell *cell = new_cell(notebook, kind, span, id);
    Expansions none = {0};
    unsigned libraries_version = compilers->libraries->version;
    if (!cell_expand(cell, notebook, compilers, false, &none, failure)) {
        cell_free(cell);
        return NULL;
    }
    find_supplanting_macros(notebook, cell);
    vec_push(&notebook->cells, cell);
    tables_add(notebook, cell);
    if (cell->first_run < cell->run) set_aside_moved(notebook, cell);
    if (cell->first_run < cell->run) uncover_functions(notebook, cell);
    bool macros_change = tables_note_change(notebook, cell);
    // First, as a new macro may expand the constant's own name away.
    if (kind != CELL_ALIAS && kind != CELL_STATEMENT) alias_new_macros(notebook, compilers, cell);
    // A header that an older cell read may have turned out to be a part of this cell's library.
    if (libraries_version != compilers->libraries->version)
        notebook_refresh(notebook, compilers);
    else if (macros_change)
        tables_refresh(notebook, compilers);
    return cell;
}

Cell *notebook_add_text(Notebook *notebook, const CompilerQueries *compilers, CellKind kind,
                        const char *name, Str text, Failure *failure) {
    Source *source = source_new(name, text);
    Cell *cell = notebook_add(notebook, compilers, kind, span_whole(source), str_from(""), failure);
    source_release(source);
    return cell;
}

static Include *find_include(const Includes *includes, const Include *include) {
    vec_each (known, includes)
        if (str_equal(known->name.text, include->name.text)) return known;
    return NULL;
}

static void add_include(Includes *includes, const Include *include) {
    Include *known = find_include(includes, include);
    if (!known) {
        vec_push(includes, *include);
        return;
    }
    known->macros = include->macros;
    known->library = include->library;
}

void notebook_remember_includes(Notebook *notebook, const Includes *includes) {
    vec_each (include, includes) {
        Include *known = find_include(&notebook->includes, include);
        if (!known) {
            vec_push(&notebook->includes, *include);
            known = &vec_last(&notebook->includes);
            known->name.text = arena_str(&notebook->arena, include->name.text);
            known->macros = str_from("");
            source_retain(known->name.source);
        }
        known->library = include->library;
        if (!str_equal(known->macros, include->macros))
            known->macros = arena_str(&notebook->arena, include->macros);
    }
}

static void remember_first_age(Notebook *notebook, Map *ages, Str name, const Cell *cell) {
    if (!map_get(ages, name))
        map_put(ages, arena_str(&notebook->arena, name),
                arena_copy(&notebook->arena, &cell->age, sizeof cell->age));
}

// What must be remembered of a cell after it is gone.
static void remember(Notebook *notebook, const Cell *cell, Side side) {
    const Preprocessed *text = &cell->sides[side]->text;
    vec_each (change, &text->changes)
        if (change->macro)
            remember_first_age(notebook, &notebook->first_macro_ages, change->name, cell);
    vec_each (name, &text->left_pushed)
        remember_first_age(notebook, &notebook->first_push_ages, *name, cell);
    notebook_remember_includes(notebook, &text->includes);
}

static bool defines_anything(const Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        vec_each (item, &cell->sides[side]->items)
            if ((*item)->kind != ITEM_STATEMENT && (*item)->kind != ITEM_VARIABLE) return true;
    return false;
}

// Removes the cells from `first` on that are not marked as needed, and clears the marks.
static void keep_needed(Notebook *notebook, const CompilerQueries *compilers, size_t first,
                        bool were_in_force) {
    Cells gone = {0};
    size_t kept = first;
    bool macros_change = false, definitions_change = false;
    if (!first) map_free(&notebook->ids);
    for (size_t i = first; i < notebook->cells.len; i++) {
        Cell *cell = notebook->cells.items[i];
        if (cell->need && cell->id.len) map_put(&notebook->ids, cell->id, cell);
        if (cell->need)
            notebook->cells.items[kept++] = cell;
        else
            vec_push(&gone, cell);
        cell->need = 0;
    }
    notebook->settled = notebook->cells.len = kept;
    if (gone.len) tables_drop_watched(notebook);
    vec_each (cell, &gone) {
        macros_change |= tables_note_change(notebook, *cell);
        definitions_change |= were_in_force && defines_anything(*cell);
    }
    if (macros_change) tables_rebuild_macros(notebook);
    if (definitions_change) tables_rebuild_definitions(notebook);
    vec_each (cell, &gone)
        cell_free(*cell);
    vec_free(&gone);
    if (macros_change && were_in_force) tables_refresh(notebook, compilers);
}

// The newest cell to include a library stays, so that a later -D still configures it.
static void mark_includers_needed(const Notebook *notebook) {
    Map met = {0};
    for (size_t i = notebook->watched.len; i-- > 0;) {
        Cell *cell = notebook->watched.items[i];
        vec_each (include, &cell->sides[SIDE_HOST]->text.includes) {
            if (!include->library || map_get(&met, include->name.text)) continue;
            map_put(&met, include->name.text, cell);
            cell_needed(cell, 1);
        }
    }
    map_free(&met);
}

void notebook_forget_unneeded(Notebook *notebook, const CompilerQueries *compilers) {
    // What a suspended macro hides, or lets in, may be as before when the edit ends.
    if (notebook->edit.is_pending) return;
    // This looks at every cell, so a large notebook does it only each time that it has grown by a
    // share.
    enum { LARGE = 100, SHARE = 8 };
    size_t before = notebook->count_after_forgetting;
    if (before >= LARGE && notebook->cells.len < before + before / SHARE) return;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        definitions_settle(&notebook->definitions[side], &notebook->cells);
        macros_mark_needed(&notebook->macros[side]);
    }
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        const NotebookVariable *variable = notebook->variables.slots[i].value;
        if (variable && variable->state == VARIABLE_LIVE)
            variable_mark_cells(variable, &notebook->cells);
    }
    mark_includers_needed(notebook);
    vec_each (cell, &notebook->pragma_cells)
        cell_needed(*cell, 1);
    vec_each (cell, &notebook->cells)
        if ((*cell)->standing == STANDING_SUSPENDED ||
            ((*cell)->standing == STANDING_IN_FORCE && cell_is_partly_off(*cell)))
            cell_needed(*cell, 1);
    for (Side side = 0; side < SIDE_COUNT; side++)
        macros_mark_ended(&notebook->macros[side], &notebook->cells, side);
    for (Side side = 0; side < SIDE_COUNT; side++)
        definitions_forget_unneeded(&notebook->definitions[side], &notebook->cells);
    keep_needed(notebook, compilers, 0, false);
    notebook->count_after_forgetting = notebook->cells.len;
}

void notebook_set_aside(Notebook *notebook, const Item *item) {
    Cell *cell = cells_find(&notebook->cells, item->age);
    cell_remove_item(cell, item);
    vec_push(&notebook->set_aside, (ItemMark){cell, cell_item_mark(item)});
    tables_rebuild_definitions(notebook);
}

void notebook_settle(Notebook *notebook, const CompilerQueries *compilers, size_t kept) {
    if (!kept && notebook->set_aside.len) {
        vec_each (item, &notebook->set_aside)
            cell_restore_item(item->cell, item->mark);
        tables_rebuild_definitions(notebook);
    }
    notebook->set_aside.len = 0;
    for (size_t i = notebook->settled; i < notebook->settled + kept; i++) {
        Cell *cell = notebook->cells.items[i];
        cell_needed(cell, 1);
        for (Side side = 0; side < SIDE_COUNT; side++)
            remember(notebook, cell, side);
    }
    notebook->edit.has_lasted |= kept > 0;
    keep_needed(notebook, compilers, notebook->settled, true);
    notebook_forget_unneeded(notebook, compilers);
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
    tables_rebuild_definitions(notebook);
}

void notebook_remove_forced_cells(Notebook *notebook, const CompilerQueries *compilers) {
    vec_each (cell, &notebook->cells)
        cell_needed(*cell, (*cell)->kind != CELL_FORCED);
    keep_needed(notebook, compilers, 0, true);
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
        if (item_is_scoped(items->items[i])) return items;
    return notebook_variable(notebook, name) ? NULL : items;
}

NotebookVariable *notebook_variable(const Notebook *notebook, Str name) {
    NotebookVariable *variable = map_get(&notebook->variables, name);
    const Items *items =
        variable ? definitions_find(&notebook->definitions[SIDE_HOST], name) : NULL;
    for (size_t i = 0; items && i < items->len; i++) {
        const Item *item = items->items[i];
        if (item->age > variable->age && !item->is_forward &&
            (!item_is_scoped(item) || has_moved_from(item, notebook_cell(notebook, variable->age))))
            return NULL;
    }
    return variable;
}

bool notebook_replaced_variable(const Notebook *notebook, Str name) {
    return map_get(&notebook->variables, name) && !notebook_variable(notebook, name);
}

const Cell *notebook_cell(const Notebook *notebook, unsigned age) {
    return cells_find(&notebook->cells, age);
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
    // A withdrawn cell's headers stay, but not the macros that it set up for them.
    vec_each (cell, &notebook->watched)
        vec_each (include, &(*cell)->sides[side]->text.includes)
            if ((*cell)->standing != STANDING_IN_FORCE && include->macros.len)
                add_include(&includes, &(Include){include->name, str_from(""), include->leads,
                                                  include->library});
    vec_each (cell, &notebook->watched)
        vec_each (include, &(*cell)->sides[side]->text.includes)
            if ((*cell)->standing == STANDING_IN_FORCE) add_include(&includes, include);
    return includes;
}
