#include "notebook/edit.h"

#include "notebook/pragmas.h"
#include "notebook/tables.h"
#include "protocol/spelling.h"

// What is remembered for a hint, after the cell itself is forgotten.
typedef struct {
    enum { WAS_MACRO, WAS_DECLARATION, WAS_DIRECTIVE } kind;
    char *name; // a directive's key
    char *text, *cell_name;
} Withdrawn;

void note_list_add(NoteList *list, Str thing) {
    enum { MOST_LISTED = 12 };
    if (list->seen.used > MOST_LISTED || map_get(&list->seen, thing)) return;
    map_put(&list->seen, arena_str(&list->arena, thing), list);
    if (list->text.len) buf_puts(&list->text, ", ");
    buf_add(&list->text, list->seen.used > MOST_LISTED ? str_from("...") : thing);
}

void note_list_free(NoteList *list) {
    buf_free(&list->text);
    map_free(&list->seen);
    arena_free(&list->arena);
}

void edit_describe_item(Buf *out, const Item *item) {
    const Declarator *declarator = &item->declarator;
    const Token *class_body = item->specifiers.class_body;
    Tokens head = {item->tokens.begin, item->tokens.end - 1};
    if (declarator->name)
        head = (Tokens){declarator->full_name.begin, declarator->parameters
                                                         ? token_skip(declarator->parameters)
                                                         : declarator->full_name.end};
    else if (item->specifiers.class_key)
        head = (Tokens){item->specifiers.class_key, class_body ? class_body : head.end};
    Buf text = {0};
    if (item->coexists || !item->names.len)
        tokens_spell(&text, head);
    else
        buf_add(&text, item->name);
    hide_generated_names(out, buf_str(&text));
    buf_free(&text);
}

static void withdrawn_free(Withdrawn *withdrawn) {
    if (!withdrawn) return;
    free(withdrawn->name);
    free(withdrawn->text);
    free(withdrawn->cell_name);
    free(withdrawn);
}

void edit_history_free(Notebook *notebook) {
    for (size_t i = 0; i < notebook->withdrawn.cap; i++)
        withdrawn_free(notebook->withdrawn.slots[i].value);
    map_free(&notebook->withdrawn);
}

static void remember(Notebook *notebook, const Cell *cell, Withdrawn new) {
    Withdrawn *kept = alloc_zeroed(sizeof *kept),
              *old = map_get(&notebook->withdrawn, str_from(new.name));
    *kept = new;
    kept->cell_name = alloc_string(cell->span.source->name);
    map_put(&notebook->withdrawn, str_from(kept->name), kept);
    withdrawn_free(old);
}

static void remember_names(Notebook *notebook, const Cell *cell) {
    const Expansion *expansion = cell->sides[SIDE_HOST];
    vec_each (change, &expansion->text.changes)
        if (change->macro && !change->macro->is_undefinition)
            remember(notebook, cell,
                     (Withdrawn){.kind = WAS_MACRO,
                                 .name = str_copy(change->name),
                                 .text = alloc_printf("#define %.*s", STR_ARG(change->name))});
    vec_each (each, &expansion->items) {
        const Item *item = *each;
        if (!item->is_revocable || !token_is(item->tokens.begin, "using")) continue;
        Buf text = {0};
        edit_describe_item(&text, item);
        bool is_directive = item->kind == ITEM_DIRECTIVE;
        remember(notebook, cell,
                 (Withdrawn){.kind = is_directive ? WAS_DIRECTIVE : WAS_DECLARATION,
                             .name = str_copy(is_directive ? item->key : item->name),
                             .text = buf_take(&text)});
    }
}

static bool acts_on_what_follows(const Cell *cell) {
    vec_each (item, &cell->sides[SIDE_HOST]->items)
        if ((*item)->kind == ITEM_DIRECTIVE) return true;
    return cell->sides[SIDE_HOST]->pragmas.len > 0;
}

static bool holds_anything_unnamed(const Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const Preprocessed *text = &cell->sides[side]->text;
        if (text->changes.len || text->once.len || cell->sides[side]->pragmas.len) return true;
        vec_each (item, &cell->sides[side]->items)
            if ((*item)->is_revocable) return true;
    }
    return false;
}

static void bring_up_to_date(Notebook *notebook, const CompilerQueries *compilers) {
    tables_rebuild_macros(notebook);
    tables_rebuild_definitions(notebook);
    tables_refresh(notebook, compilers);
}

void edit_begin(Notebook *notebook, const CompilerQueries *compilers, Str id, Str text) {
    Edit *edit = &notebook->edit;
    *edit = (Edit){.run = notebook->next_age + 1, .id = id, .text = text};
    edit->is_rerun = id.len && map_get(&notebook->ids, id);
    if (!edit->is_rerun) return;
    vec_each (each, &notebook->cells) {
        Cell *cell = *each;
        if (!str_equal(cell->id, id) || cell->standing != STANDING_IN_FORCE) continue;
        cell->standing = STANDING_SUSPENDED;
        edit->first_run = cell->first_run;
        if (!holds_anything_unnamed(cell)) continue;
        edit->is_pending = true;
        // The cells that came after the old directive must see the new one.
        if (acts_on_what_follows(cell) && (!edit->place || cell->place < edit->place))
            edit->place = cell->place;
        remember_names(notebook, cell);
        tables_note_change(notebook, cell);
    }
    if (edit->is_pending) bring_up_to_date(notebook, compilers);
}

static void list_macro(NoteList *lost, const Notebook *notebook, const Cell *cell, Side side,
                       const MacroChange *change) {
    const MacroTable *table = &notebook->macros[side];
    const Cell *owner = NULL;
    const Macro *older = macros_latest(table, change->name, &owner);
    if (macros_changed_at(table, change->name) > cell->age || (!change->macro && !older)) return;
    if (str_is(change->name, "assert")) return; // it comes and goes with its header
    const Source *file = NULL;
    vec_each (source, &cell->sides[side]->text.sources)
        if ((uintptr_t)change->name.data - (uintptr_t)(*source)->text.data < (*source)->text.len)
            file = *source;
    Str name = change->name, thing;
    if (file && file != cell->span.source)
        thing = arena_printf(&lost->arena, "the macros of %s", basename(file->name));
    else
        thing = arena_printf(&lost->arena, "#%s %.*s",
                             change->macro && !change->macro->is_undefinition ? "define" : "undef",
                             STR_ARG(name));
    if (older && (!file || file == cell->span.source))
        thing = arena_printf(&lost->arena, "%s (the definition in %s applies)", thing.data,
                             owner->span.source->name);
    note_list_add(lost, thing);
}

static bool is_defined_again(const Definitions *table, const Item *item) {
    const Items *items = definitions_beside(table, item);
    for (size_t i = 0; items && i < items->len; i++)
        if (str_equal(items->items[i]->key, item->key) &&
            (items->items[i]->age > item->age || item->kind == ITEM_DIRECTIVE))
            return true;
    return false;
}

static bool has_pragmas_again(const Notebook *notebook) {
    vec_each (holder, &notebook->pragma_cells)
        if ((*holder)->run == notebook->edit.run) return true;
    return false;
}

static void list_lost(NoteList *lost, const Notebook *notebook, const Cell *cell) {
    for (Side side = 0; side < SIDE_COUNT && cell->kind != CELL_ALIAS; side++) {
        vec_each (change, &cell->sides[side]->text.changes)
            list_macro(lost, notebook, cell, side, change);
        Items items = cell_items(cell, side);
        vec_each (item, &items) {
            if (!(*item)->is_revocable || cell_item_is_gone(cell, *item) ||
                is_defined_again(&notebook->definitions[side], *item))
                continue;
            Buf text = {0};
            edit_describe_item(&text, *item);
            note_list_add(lost, buf_str(&text));
            buf_free(&text);
        }
    }
    if (cell->sides[SIDE_HOST]->pragmas.len && !has_pragmas_again(notebook))
        note_list_add(lost, pragmas_name(&cell->sides[SIDE_HOST]->pragmas));
}

static bool has_lost_anything(const Notebook *notebook, const Cell *cell) {
    NoteList lost = {0};
    list_lost(&lost, notebook, cell);
    bool any = lost.text.len > 0;
    note_list_free(&lost);
    return any;
}

// A function stays when its text is deleted. That surprises if calls would now go to another.
static bool hides_another(const Definitions *table, const Item *function) {
    if (function->kind != ITEM_FUNCTION || function->is_member || function->is_forward ||
        function->is_revocable || item_is_kernel(function) || !definitions_hold(table, function))
        return false;
    vec_each (each, definitions_beside(table, function)) {
        const Item *other = *each;
        if (other->kind == ITEM_FUNCTION && other->age != function->age &&
            !str_equal(other->key, function->key) &&
            str_starts(item_path(function), item_path(other).data))
            return true;
    }
    return str_is(function->name, "swap");
}

static void list_staying(NoteList *staying, const Notebook *notebook, const Cell *cell) {
    vec_each (item, &cell->sides[SIDE_HOST]->items) {
        if ((*item)->tokens.begin->source != cell->span.source ||
            !hides_another(&notebook->definitions[SIDE_HOST], *item))
            continue;
        Buf text = {0};
        edit_describe_item(&text, *item);
        note_list_add(staying, buf_str(&text));
        buf_free(&text);
    }
}

static void withdraw(Notebook *notebook, Cell *cell) {
    cell->standing = STANDING_WITHDRAWN;
    vec_each (include, &cell->sides[SIDE_HOST]->text.includes)
        vec_each (known, &notebook->includes)
            if (str_equal(known->name.text, include->name.text) &&
                str_equal(known->macros, include->macros))
                known->macros = str_from("");
}

static void uncover_left_out(Notebook *notebook) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        for (const Item *cover;
             (cover = definitions_find_left_out(&notebook->definitions[side], &notebook->cells,
                                                notebook->edit.id, notebook->edit.text));) {
            cell_remove_item(cells_find(&notebook->cells, cover->age), cover);
            tables_rebuild_definitions(notebook);
        }
}

void edit_end(Notebook *notebook, const CompilerQueries *compilers, bool is_whole, Buf *notes) {
    Edit edit = notebook->edit;
    if (!edit.is_rerun) {
        notebook->edit = (Edit){0};
        return;
    }
    is_whole &= !edit.is_cut;
    NoteList lost = {0}, staying = {0};
    if (is_whole && !edit.has_lasted) uncover_left_out(notebook);
    bool restores = false, any_restored = false;
    vec_each (each, &notebook->cells) {
        Cell *cell = *each;
        if (cell->standing != STANDING_SUSPENDED) continue;
        list_lost(&lost, notebook, cell);
        if (is_whole) list_staying(&staying, notebook, cell);
        // The code that did not run may be what defines it again. An alias goes with its macro.
        if (cell->kind != CELL_ALIAS)
            restores = !is_whole && (!edit.has_lasted || has_lost_anything(notebook, cell));
        if (restores) {
            cell->standing = STANDING_IN_FORCE;
            tables_note_change(notebook, cell);
        } else {
            withdraw(notebook, cell);
        }
        any_restored |= restores;
    }
    if (lost.text.len && is_whole)
        buf_printf(notes, "note: withdrawn, as this cell no longer holds it: %s\n", lost.text.data);
    else if (lost.text.len && edit.has_lasted)
        buf_printf(notes, "note: as the cell stopped early, this stays from its last run: %s\n",
                   lost.text.data);
    note_list_free(&lost);
    if (staying.text.len)
        buf_printf(notes, "note: stays until %%reset, so calls may still choose it: %s\n",
                   staying.text.data);
    note_list_free(&staying);
    notebook->edit = (Edit){0};
    if (!edit.is_pending) return;
    if (any_restored) bring_up_to_date(notebook, compilers);
    notebook_forget_unneeded(notebook, compilers);
}

bool edit_withdrew_macro(const Notebook *notebook, Str name) {
    const Withdrawn *withdrawn = map_get(&notebook->withdrawn, name);
    return withdrawn && withdrawn->kind == WAS_MACRO;
}

static bool has_directive(const Notebook *notebook, const char *key) {
    const Items *items =
        definitions_find(&notebook->definitions[SIDE_HOST], str_from(DIRECTIVE_ITEMS));
    for (size_t i = 0; items && i < items->len; i++)
        if (str_is(items->items[i]->key, key)) return true;
    return false;
}

static const Withdrawn *find_missing(const Notebook *notebook, Str word) {
    const Withdrawn *named = map_get(&notebook->withdrawn, word);
    if (named && !macros_latest(&notebook->macros[SIDE_HOST], word, NULL)) return named;
    for (size_t i = 0; i < notebook->withdrawn.cap; i++) {
        const Withdrawn *any = notebook->withdrawn.slots[i].value;
        if (any && any->kind == WAS_DIRECTIVE && !has_directive(notebook, any->name)) return any;
    }
    return NULL;
}

bool edit_explain_missing(const Notebook *notebook, Str word, Buf *out) {
    const Withdrawn *withdrawn = find_missing(notebook, word);
    if (withdrawn)
        buf_printf(out, "`%s` stood in %s, and an edit of that cell removed it", withdrawn->text,
                   withdrawn->cell_name);
    return withdrawn != NULL;
}
