// An item is filed under each name that it defines, and pushes out the older ones that it replaces.
// Overloads, specialisations and forward declarations stay side by side.
#include "notebook/definitions.h"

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

static bool replaces(const Item *new, const Item *old) {
    if (old->is_member && !new->coexists) return !new->is_forward && !declares_member(new, old);
    if (!str_equal(item_path(new), item_path(old))) return false;
    bool same_key = str_equal(new->key, old->key);
    if (new->kind == ITEM_FUNCTION && old->kind == ITEM_FUNCTION) {
        // An edit of the signature in place is a redefinition, though it reads as an overload.
        if (!same_key) return new->editor_id.len > 0 && str_equal(new->editor_id, old->editor_id);
        if (new->is_forward) return old->is_forward;
        return !old->is_forward || !has_default_arguments(old) || has_default_arguments(new);
    }
    if (new->is_member || old->is_member || new->is_nameless || new->kind == ITEM_DIRECTIVE)
        return same_key;
    bool function_and_other = (new->kind == ITEM_FUNCTION && !old->coexists) ||
                              (old->kind == ITEM_FUNCTION && !new->coexists);
    if (new->coexists || old->coexists) return same_key || function_and_other;
    bool declares_the_other =
        new->kind == old->kind && !new->specifiers.class_key == !old->specifiers.class_key;
    return new->is_forward == old->is_forward || !declares_the_other;
}

static void remove_item(Definitions *table, const Item *item) {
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
            if (replaces(item, old))
                remove_item(table, old);
            else
                i++;
        }
        if (!list->len || vec_last(list) != item) vec_push(list, item);
    }
}

void definitions_add(Definitions *table, const Cell *cell, Side side) {
    vec_each (item, &cell->sides[side]->items) {
        (*item)->flaw = cell->flaw.len ? cell->flaw.data : NULL;
        (*item)->editor_id = cell->id;
        if ((*item)->kind != ITEM_VARIABLE || cell->kind == CELL_PROGRAM) add_item(table, *item);
    }
}

void definitions_clear(Definitions *table) {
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
    map_free(&table->by_name);
    arena_free(&table->arena);
}

const Items *definitions_find(const Definitions *table, Str name) {
    const Items *list = map_get(&table->by_name, name);
    return list && list->len ? list : NULL;
}

bool definitions_hold(const Definitions *table, const Item *item) {
    Str room;
    Strs names = filing(item, &room);
    const Items *list = names.len ? definitions_find(table, names.items[0]) : NULL;
    for (size_t i = 0; list && i < list->len; i++)
        if (list->items[i] == item) return true;
    return false;
}

void definitions_mark_owners(const Definitions *table, bool *alive) {
    for (size_t i = 0; i < table->by_name.cap; i++) {
        const Items *list = table->by_name.slots[i].value;
        for (size_t k = 0; list && k < list->len; k++)
            alive[list->items[k]->age] = true;
    }
}
