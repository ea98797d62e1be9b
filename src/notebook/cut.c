// A cell that fails while it runs is cut short at the failing statement. In
//
//     throw 1;
//     const int N = 400; std::vector<int> v(N);
//
// v is never made, so N must keep its older value too. The cell's text itself is shortened, which
// takes the macros and pragmas below with it, and holds whenever the cell is expanded again.
#include "notebook/edit.h"

#include "notebook/pragmas.h"
#include "notebook/tables.h"
#include "source/cell.h"

// The offset of the last token, of the cell's own text, in the declaration or statement that has
// this item. 0 when there is none up to there.
static size_t last_offset(const Cell *cell, unsigned position) {
    const Items *items = &cell->sides[SIDE_HOST]->items;
    const Token *first = items->items[position]->tokens.begin;
    size_t offset = 0;
    for (size_t i = 0; i < items->len; i++) {
        Tokens tokens = items->items[i]->tokens;
        bool is_together =
            tokens.begin->source == first->source && tokens.begin->offset == first->offset;
        if (i > position && !is_together) break;
        for (const Token *at = tokens.begin; at < tokens.end; at++)
            if (at->source == cell->span.source && at->offset > offset) offset = at->offset;
    }
    return offset;
}

// The cell's statics and device variables were made before any statement ran, in place of the
// older ones. Those have to be made again.
static bool took_older_storage(const Notebook *notebook, const Item *item) {
    if (item->kind != ITEM_GLOBAL && item->kind != ITEM_DEVICE_VARIABLE) return false;
    vec_each (replacement, &notebook->definitions[SIDE_HOST].replacements)
        if (replacement->by == item && replacement->old->kind == item->kind) return true;
    return false;
}

static void list_items(NoteList *lost, Notebook *notebook, const Cell *cell, unsigned position) {
    const Items *items = &cell->sides[SIDE_HOST]->items;
    for (size_t i = position + 1; i < items->len; i++) {
        const Item *item = items->items[i];
        if (item->kind == ITEM_STATEMENT || item->kind == ITEM_VARIABLE ||
            item->kind == ITEM_ASSERTION || item->kind == ITEM_INCLUDE)
            continue;
        notebook->edit.is_cut |= item->is_revocable;
        Buf text = {0};
        if (item->kind == ITEM_FUNCTION && !item->is_nameless && !item->is_member)
            buf_add(&text, item->name);
        else
            edit_describe_item(&text, item);
        if (took_older_storage(notebook, item))
            buf_puts(&text, " (the older one is back at its initial value)");
        note_list_add(lost, buf_str(&text));
        buf_free(&text);
    }
}

static void list_macros(NoteList *lost, Edit *edit, const Expansion *whole, const Expansion *cut) {
    vec_each (change, &whole->text.changes) {
        const MacroChange *kept = map_get(&cut->macros_left, change->name);
        if (change->macro ? kept && kept->macro->hash == change->macro->hash : !kept) continue;
        edit->is_cut = true;
        note_list_add(lost, change->name);
    }
    if (whole->pragmas.len == cut->pragmas.len) return;
    edit->is_cut = true;
    note_list_add(lost, pragmas_name(whole->pragmas.len ? &whole->pragmas : &cut->pragmas));
}

// The constants that stand for its macros come in the cell after it.
static void cut_aliases(Notebook *notebook, const Cell *cell, const Expansion *whole) {
    Cell *aliases = cells_find(&notebook->cells, cell->age + 1);
    if (!aliases || aliases->kind != CELL_ALIAS) return;
    vec_each (item, &aliases->sides[SIDE_HOST]->items) {
        const MacroChange *was = map_get(&whole->macros_left, (*item)->name),
                          *is = map_get(&cell->sides[SIDE_HOST]->macros_left, (*item)->name);
        if (!is || !was || is->macro->hash != was->macro->hash) cell_remove_item(aliases, *item);
    }
}

static void keep_shadows_of_what_stays(Cell *cell) {
    Items items = cell_items(cell, SIDE_HOST);
    size_t kept = 0;
    vec_each (shadow, &cell->shadows) {
        bool is_declared = false;
        vec_each (item, &items)
            vec_each (name, &(*item)->names)
                is_declared |= str_equal(*name, (*shadow)->name);
        if (is_declared) cell->shadows.items[kept++] = *shadow;
    }
    cell->shadows.len = kept;
}

// From the item on, or in the text from `offset` on.
static bool holds_more_than_statements(const Cell *cell, unsigned position, size_t offset) {
    const Items *items = &cell->sides[SIDE_HOST]->items;
    for (size_t i = position; i < items->len; i++)
        if (items->items[i]->kind != ITEM_STATEMENT && items->items[i]->kind != ITEM_VARIABLE)
            return true;
    return cell->shadows.len ||
           str_contains_any(str_slice(cell->span.source->text, offset, cell->span.end),
                            "# _Pragma");
}

void notebook_cut_cell(Notebook *notebook, const CompilerQueries *compilers, unsigned age,
                       unsigned position, Buf *notes) {
    Cell *cell = cells_find(&notebook->cells, age);
    Expansion *whole = cell->sides[SIDE_HOST];
    size_t end = cell_statement_end(cell->span, last_offset(cell, position));
    if (!holds_more_than_statements(cell, position, end)) return;
    whole->references++;
    notebook_remember_includes(notebook, &whole->text.includes);
    NoteList lost = {0};
    list_items(&lost, notebook, cell, position);

    cell->span.end = end;
    cell->failed_item = cell_item_mark(whole->items.items[position]);
    cell->is_cut = cell->is_stale = true;
    name_filter_add_all(&notebook->changed_macros);
    tables_refresh(notebook, compilers);
    keep_shadows_of_what_stays(cell);
    cut_aliases(notebook, cell, whole);
    list_macros(&lost, &notebook->edit, whole, cell->sides[SIDE_HOST]);
    tables_rebuild_macros(notebook);
    tables_rebuild_definitions(notebook);

    // A shadow that is gone no longer shows in the cell.
    name_filter_add_all(&notebook->changed_macros);
    tables_refresh(notebook, compilers);
    if (lost.text.len)
        buf_printf(notes, "note: what stands below the failure takes no effect: %s\n",
                   lost.text.data);
    note_list_free(&lost);
    expansion_release(whole);
}
