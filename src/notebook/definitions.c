// An item is filed under each name that it defines, and pushes out the older ones that it replaces.
// Overloads, specialisations and forward declarations stay side by side.
#include "notebook/definitions.h"

#include "emit/tokens.h"

// The names that an item is filed under.
static Strs filing(const Item *item, Str *room) {
    *room = str_from(item->kind == ITEM_DIRECTIVE ? DIRECTIVE_ITEMS : NAMELESS_ITEMS);
    return item->is_nameless || item->kind == ITEM_DIRECTIVE ? (Strs){room, 1, 1} : item->names;
}

static bool has_default_arguments(const Item *function) {
    Tokens parameters = token_inside(function->declarator.parameters);
    return tokens_find_outside(parameters, "=") < parameters.end;
}

static bool declares_member(const Item *type, const Item *member) {
    const Token *name =
        member->declarator.name ? member->declarator.name : member->specifiers.class_name;
    for (const Token *at = type->tokens.begin; name && at < type->tokens.end; at++)
        if (str_equal(at->text, name->text) && at != type->specifiers.class_name) return true;
    return false;
}

static bool is_edit_of(const Item *new, const Item *old) {
    return new->editor_id.len &&new->run != old->run &&str_equal(new->editor_id, old->editor_id);
}

// Whether the same stands before their names.
static bool begin_alike(const Item *a, const Item *b) {
    const Token *x = a->tokens.begin, *y = b->tokens.begin;
    while (x < a->declarator.name && y < b->declarator.name && str_equal(x->text, y->text))
        x++, y++;
    return x == a->declarator.name && y == b->declarator.name;
}

// This settles the plain cases. Whether an older member, specialisation or declaration still fits
// is for the compiler to say; see engine/misfits.h.
static bool replaces(const Item *new, const Item *old) {
    // Each directive acts from its own place on.
    if (new->kind == ITEM_DIRECTIVE) return false;
    bool same_key = str_equal(new->key, old->key);
    if (!same_key && !str_equal(item_path(new), item_path(old))) return false;
    if (!same_key && item_is_of_library(new) != item_is_of_library(old)) return false;
    if (old->is_member && !new->coexists) {
        const Token *first = old->declarator.full_name.begin;
        bool is_its_own = !old->declarator.name || str_equal(first->text, old->name);
        return is_its_own && !new->is_forward && !declares_member(new, old);
    }
    if (new->kind == ITEM_FUNCTION && old->kind == ITEM_FUNCTION) {
        // An edit of the signature in place is a redefinition, though it reads as an overload.
        if (!same_key) return is_edit_of(new, old);
        if (!old->is_forward) return !new->is_forward;
        if (has_default_arguments(old)) return has_default_arguments(new) || is_edit_of(new, old);
        // Code above the definition, in its own cell, may need the declaration.
        return new->is_forward || is_edit_of(new, old) || !begin_alike(new, old);
    }
    if (new->is_member || old->is_member || new->is_nameless) return same_key;
    bool function_and_other = (new->kind == ITEM_FUNCTION && !old->coexists) ||
                              (old->kind == ITEM_FUNCTION && !new->coexists);
    if (new->coexists || old->coexists) return same_key || function_and_other;
    bool declares_the_other =
        new->kind == old->kind && !new->specifiers.class_key == !old->specifiers.class_key;
    return new->is_forward == old->is_forward || !declares_the_other;
}

static bool deduces_all_arguments(const Item *function) {
    Tokens parameters = token_inside(function->declarator.parameters);
    for (Tokens list = token_inside(function->specifiers.templates.begin + 1);
         list.begin < list.end;) {
        Tokens own = take_list_element(&list);
        if (tokens_find(own, "=") || !tokens_have(parameters, own.end[-1].text)) return false;
    }
    return true;
}

// What follows the name and any template arguments in its key; empty for all but a function's full
// specialisation.
static Str specialized_signature(const Item *item) {
    ptrdiff_t at = str_find(item->key, "<(");
    bool is_one = item->kind == ITEM_FUNCTION && !item->is_member && !item->is_nameless &&
                  item_specifies(item, SPECIFIES_SPECIALIZATION) && at >= 0;
    return str_slice(item->key, is_one ? (size_t)at : item->key.len, item->key.len);
}

// `template <> f(int)` is `template <> f<int>(int)` if the parameters alone pick the instance.
static bool specialize_alike(const Item *new, const Item *old, const Items *namesakes) {
    if (!item_specifies(new, SPECIFIES_SPECIALIZATION) || new->is_forward || old->is_forward)
        return false;
    Str signature = specialized_signature(new);
    if (!signature.len || !str_equal(signature, specialized_signature(old)) ||
        !str_equal(item_path(new), item_path(old)))
        return false;
    const Item *primary = NULL;
    vec_each (each, namesakes) {
        const Item *item = *each;
        if (item->kind != ITEM_FUNCTION || !item_specifies(item, SPECIFIES_TEMPLATE) ||
            item_specifies(item, SPECIFIES_SPECIALIZATION | SPECIFIES_INSTANTIATION))
            continue;
        if (primary && !str_equal(primary->key, item->key)) return false;
        primary = item;
    }
    return primary && deduces_all_arguments(primary);
}

static uint64_t hash_if_type(const Item *item) {
    return item->kind == ITEM_TYPE ? item_form((Item *)item, FORM_HOST)->hash * (item->id | 1) : 0;
}

static void remove_item(Definitions *table, const Item *item) {
    table->types_hash -= hash_if_type(item);
    Str room;
    Strs names = filing(item, &room);
    vec_each (name, &names) {
        Items *list = map_get(&table->by_name, *name);
        size_t kept = 0;
        for (size_t i = 0; list && i < list->len; i++)
            if (list->items[i] != item) list->items[kept++] = list->items[i];
        if (list) list->len = kept;
    }
}

static void add_item(Definitions *table, Item *item) {
    table->types_hash += hash_if_type(item);
    Str room;
    Strs names = filing(item, &room);
    vec_each (name, &names) {
        Items *list = map_get(&table->by_name, *name);
        if (!list) {
            // The name outlives the cell that brought it.
            list = arena_alloc(&table->arena, sizeof *list);
            map_put(&table->by_name, arena_str(&table->arena, *name), list);
        }
        for (size_t i = 0; i < list->len && list->items[i]->age < item->age;) {
            const Item *old = list->items[i];
            if (replaces(item, old) || specialize_alike(item, old, list)) {
                if (item_first_age(old) < item_first_age(item))
                    item->replaces_since = item_first_age(old);
                item->is_repeated |=
                    is_edit_of(item, old) &&
                    item_form(item, FORM_WHOLE)->hash == item_form((Item *)old, FORM_WHOLE)->hash;
                remove_item(table, old);
                vec_push(&table->replacements, (Replacement){old, item});
            } else {
                i++;
            }
        }
        if (!list->len || vec_last(list) != item) vec_push(list, item);
    }
}

// A directive that no edit can withdraw makes its later twins needless.
static bool repeats_directive(const Definitions *table, const Item *item) {
    const Items *known = item->kind == ITEM_DIRECTIVE ? definitions_beside(table, item) : NULL;
    for (size_t i = 0; known && i < known->len; i++)
        if (!known->items[i]->is_revocable && str_equal(known->items[i]->key, item->key) &&
            known->items[i]->place <= item->place)
            return true;
    return false;
}

void definitions_add(Definitions *table, const Cell *cell, Side side) {
    Items items = cell_items(cell, side);
    vec_each (each, &items) {
        Item *item = *each;
        item->flaw = cell->flaw.len ? cell->flaw.data : NULL;
        item->editor_id = cell->id;
        item->run = cell->run;
        item->first_run = cell->first_run;
        item->place = cell->place;
        // An edit withdraws its cell's operators and guides, so one that comes back has nothing to
        // replace.
        if ((item_is_operator(item) || item_is_deduction_guide(item)) &&
            cell->first_run < cell->run && cell->first_run < item_first_age(item))
            item->replaces_since = cell->first_run;
        item->is_revocable = cell->id.len && cell_item_acts_unnamed(cell, item);
        if ((item->is_revocable && cell->standing != STANDING_IN_FORCE) ||
            cell_item_is_gone(cell, item) || repeats_directive(table, item))
            continue;
        if (item->kind != ITEM_VARIABLE || cell->kind == CELL_PROGRAM) add_item(table, item);
    }
}

void definitions_clear(Definitions *table) {
    table->replacements.len = 0;
    table->types_hash = 0;
    for (size_t i = 0; i < table->by_name.cap; i++) {
        Items *list = table->by_name.slots[i].value;
        if (list) list->len = 0;
    }
}

void definitions_free(Definitions *table) {
    for (size_t i = 0; i < table->by_name.cap; i++) {
        Items *list = table->by_name.slots[i].value;
        if (list) vec_free(list);
    }
    vec_free(&table->replacements);
    map_free(&table->by_name);
    arena_free(&table->arena);
}

const Items *definitions_find(const Definitions *table, Str name) {
    const Items *list = map_get(&table->by_name, name);
    return list && list->len ? list : NULL;
}

const Items *definitions_beside(const Definitions *table, const Item *item) {
    Str room;
    Strs names = filing(item, &room);
    return names.len ? definitions_find(table, names.items[0]) : NULL;
}

bool definitions_hold(const Definitions *table, const Item *item) {
    const Items *list = definitions_beside(table, item);
    for (size_t i = 0; list && i < list->len; i++)
        if (list->items[i] == item) return true;
    return false;
}

// Whether another cell still holds the older function, which an edit of the newer one's cell may
// uncover.
static bool covers_function(const Replacement *replacement, const Cells *cells) {
    const Item *old = replacement->old, *by = replacement->by;
    return old->kind == ITEM_FUNCTION && by->kind == ITEM_FUNCTION && !old->is_forward &&
           old->editor_id.len && by->editor_id.len && !str_equal(old->editor_id, by->editor_id) &&
           str_equal(old->key, by->key) &&
           cells_find(cells, old->age)->standing != STANDING_WITHDRAWN;
}

static bool defines_key(const Items *items, Str key, unsigned age) {
    for (size_t i = 0; items && i < items->len; i++)
        if (items->items[i]->age == age && str_equal(items->items[i]->key, key)) return true;
    return false;
}

static bool has_word(Str text, Str word) {
    Arena arena = {0};
    bool has = tokens_have(tokens_from_text(text, &arena), word);
    arena_free(&arena);
    return has;
}

// What follows a magic line has not been read yet.
static bool may_still_hold(const Cell *cell, Side side, const Item *function) {
    vec_each (item, &cell->sides[side]->items)
        if (!(*item)->is_forward && str_equal((*item)->key, function->key)) return true;
    Str text = cell->span.source->text;
    return has_word(str_slice(text, cell->span.end, text.len), function->name);
}

const Item *definitions_find_left_out(const Definitions *table, const Cells *cells, Str id,
                                      Str text) {
    vec_each (cover, &table->replacements)
        if (str_equal(cover->by->editor_id, id) && covers_function(cover, cells) &&
            definitions_hold(table, cover->by) && !has_word(text, cover->by->name))
            return cover->by;
    return NULL;
}

const Item *definitions_find_uncovering(const Definitions *table, const Cells *cells,
                                        const Cell *cell, Side side) {
    vec_each (edit, &table->replacements) {
        if (edit->by->age != cell->age || edit->old->kind != ITEM_FUNCTION ||
            !is_edit_of(edit->by, edit->old) ||
            defines_key(definitions_beside(table, edit->old), edit->old->key, cell->age))
            continue;
        vec_each (below, &table->replacements)
            if (str_equal(below->old->key, edit->old->key) && covers_function(below, cells))
                return edit->old;
    }
    vec_each (cover, &table->replacements)
        if (cell->kind == CELL_CODE && str_equal(cover->by->editor_id, cell->id) &&
            cover->by->run != cell->run && covers_function(cover, cells) &&
            !may_still_hold(cell, side, cover->by))
            return cover->by;
    return NULL;
}

// Two signatures that are the same only while an alias has its present meaning may part again.
static bool may_come_back(const Replacement *replacement, const Cells *cells) {
    const Item *old = replacement->old, *by = replacement->by;
    return by->is_revocable || ((old->is_rekeyed || by->is_rekeyed) && !is_edit_of(by, old)) ||
           (covers_function(replacement, cells) &&
            !cell_item_is_gone(cells_find(cells, by->age), by));
}

// If the function that covers another is gone, the next one of its key covers that instead.
static void hand_on_cover(Definitions *table, Replacement *cover, const Cells *cells) {
    if (!covers_function(cover, cells) ||
        !cell_item_is_gone(cells_find(cells, cover->by->age), cover->by))
        return;
    for (const Replacement *next = cover + 1; next <= &vec_last(&table->replacements); next++)
        if (next->old == cover->by && str_equal(next->by->key, cover->by->key))
            cover->by = next->by;
}

void definitions_settle(Definitions *table, const Cells *cells) {
    for (size_t i = 0; i < table->by_name.cap; i++) {
        const Items *list = table->by_name.slots[i].value;
        for (size_t k = 0; list && k < list->len; k++)
            cell_needed(cells_find(cells, list->items[k]->age), MOST_KEPT_BELOW + 1);
    }
    for (size_t i = table->replacements.len; i-- > 0;) {
        Replacement *replacement = &table->replacements.items[i];
        hand_on_cover(table, replacement, cells);
        Cell *older = cells_find(cells, replacement->old->age);
        unsigned need = cells_find(cells, replacement->by->age)->need;
        if (!may_come_back(replacement, cells))
            cell_remove_item(older, replacement->old);
        else if (need)
            cell_needed(older, need - 1);
    }
}

void definitions_forget_unneeded(Definitions *table, const Cells *cells) {
    size_t kept = 0;
    vec_each (each, &table->replacements)
        if (may_come_back(each, cells) && cells_find(cells, each->old->age)->need &&
            cells_find(cells, each->by->age)->need)
            table->replacements.items[kept++] = *each;
    table->replacements.len = kept;
}
