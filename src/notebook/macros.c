// Each name has a chain of its definitions, newest first. A cell's age, beside theirs, decides
// which of them it sees.
#include "notebook/macros.h"

typedef struct MacroEntry {
    const Macro *macro; // stays after an #undef, for the older cells that used it
    const Cell *owner, *undefiner;
    unsigned first_age;
    bool is_shadow;
    const struct MacroEntry *previous;
} MacroEntry;

static void change(MacroTable *table, const Cell *cell, MacroChange change, bool is_shadow,
                   const Map *first_ages) {
    const MacroEntry *old = map_get(&table->entries, change.name);
    const unsigned *first = map_get(first_ages, change.name);
    if (!old && !change.macro) return;
    MacroEntry entry = {.macro = change.macro,
                        .owner = cell,
                        .first_age = first ? *first
                                     : old ? old->first_age
                                           : cell->age,
                        .is_shadow = is_shadow,
                        .previous = old};
    if (!change.macro) {
        entry = *old;
        entry.undefiner = cell;
    }
    if (cell->kind == CELL_FORCED) entry.first_age = 0;
    map_put(&table->entries, change.name, arena_copy(&table->arena, &entry, sizeof entry));
}

void macros_add(MacroTable *table, const Cell *cell, Side side, const Map *first_ages) {
    if (cell->kind == CELL_ALIAS) return;
    vec_each (shadow, &cell->shadows)
        change(table, cell, (MacroChange){(*shadow)->name, *shadow}, true, first_ages);
    vec_each (made, &cell->sides[side]->text.changes)
        change(table, cell, *made, false, first_ages);
}

void macros_free(MacroTable *table) {
    map_free(&table->entries);
    arena_free(&table->arena);
}

static bool left_defined(const Cell *cell, Side side, Str name) {
    if (!cell->sides[side]) return false;
    vec_each (made, &cell->sides[side]->text.changes)
        if (str_equal(made->name, name)) return made->macro != NULL;
    return false;
}

const Macro *macros_find(const MacroTable *table, const Cell *cell, Side side, Str name,
                         MacroUse use) {
    const MacroEntry *entry = map_get(&table->entries, name);
    if (!entry) return NULL;
    // A cell's passing macros, which it undefines again, are its own business.
    if (use == MACRO_DEFINED)
        return entry->owner->age > cell->age && left_defined(cell, side, name) ? entry->macro
                                                                               : NULL;
    vec_each (shadow, &cell->shadows)
        if (str_equal((*shadow)->name, name) && entry->owner->age <= cell->age) return NULL;
    bool asks_if_defined = use == MACRO_TESTED || use == MACRO_GUARD;
    if (entry->owner == cell) {
        // Above its own #define. The definition that it saw there at first may be gone by now.
        if (!entry->previous)
            return !asks_if_defined && entry->first_age < cell->age ? entry->macro : NULL;
        entry = entry->previous;
    }
    if (entry->undefiner && entry->undefiner != cell &&
        (asks_if_defined || entry->undefiner->age < cell->age))
        return NULL;
    // A default, or an include guard, must not keep out the edited text that defines it again.
    if (entry->is_shadow || (use == MACRO_GUARD && entry->macro->is_default)) return NULL;
    // `#define N 8` must not break an older kernel that has a parameter N.
    return use != MACRO_IN_CODE || entry->first_age <= cell->age ? entry->macro : NULL;
}

const Macro *macros_latest(const MacroTable *table, Str name, const Cell **owner) {
    const MacroEntry *entry = map_get(&table->entries, name);
    if (!entry || entry->undefiner || entry->is_shadow) return NULL;
    if (owner) *owner = entry->owner;
    return entry->macro;
}

void macros_mark_owners(const MacroTable *table, bool *alive) {
    for (size_t i = 0; i < table->entries.cap; i++) {
        const MacroEntry *entry = table->entries.slots[i].value;
        if (entry) alive[entry->owner->age] = true;
        if (entry && entry->undefiner) alive[entry->undefiner->age] = true;
    }
}
