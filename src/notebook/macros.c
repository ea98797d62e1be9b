// Each name has a chain of its definitions, newest first. A cell's age, beside theirs, decides
// which of them it sees.
#include "notebook/macros.h"

typedef struct MacroEntry {
    const Macro *macro; // stays after an #undef, for the older cells that used it
    Cell *owner, *undefiner;
    Cell *ender; // its #undef parts this definition from the one before
    unsigned first_age;
    bool is_shadow, follows_undef;
    const struct MacroEntry *previous; // the definition before this one
    const struct MacroEntry *below;    // the state before this #define or #undef
} MacroEntry;

static void change(MacroTable *table, Cell *cell, MacroChange change, bool is_shadow,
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
                        .follows_undef = change.was_undefined,
                        .previous = old};
    if (!change.macro) {
        entry = *old;
        entry.undefiner = cell;
        entry.ender = NULL;
    } else if (old && !is_shadow && !old->is_shadow) {
        entry.ender = old->undefiner ? old->undefiner : change.was_undefined ? cell : NULL;
        table->has_ended |= entry.ender != NULL;
    }
    entry.below = old;
    if (change.macro && change.macro->is_undefinition) vec_push(&table->undefined, change.name);
    if (cell->kind == CELL_FORCED) entry.first_age = 0;
    map_put(&table->entries, change.name, arena_copy(&table->arena, &entry, sizeof entry));
}

static void add_reader(MacroTable *table, Cell *cell, Str path) {
    Cells *readers = map_get(&table->once, path);
    if (!readers)
        map_put(&table->once, path, readers = arena_alloc(&table->arena, sizeof *readers));
    vec_push(readers, cell);
}

void macros_add(MacroTable *table, Cell *cell, Side side, const Map *first_ages) {
    if (cell->kind == CELL_ALIAS) return;
    vec_each (shadow, &cell->shadows)
        change(table, cell, (MacroChange){(*shadow)->name, *shadow, false}, true, first_ages);
    if (cell->standing != STANDING_IN_FORCE) return;
    vec_each (made, &cell->sides[side]->text.changes)
        change(table, cell, *made, false, first_ages);
    vec_each (path, &cell->sides[side]->text.once)
        if (cell->id.len) add_reader(table, cell, *path);
}

void macros_free(MacroTable *table) {
    table->has_ended = false;
    for (size_t i = 0; i < table->once.cap; i++) {
        Cells *readers = table->once.slots[i].value;
        if (readers) vec_free(readers);
    }
    map_free(&table->once);
    vec_free(&table->undefined);
    map_free(&table->entries);
    arena_free(&table->arena);
}

// Whether the entry takes the place of the cell's own #define. Code that stays from a withdrawn
// cell follows any other cell's definition, and keeps its own only while there is none.
static bool outranks(const MacroEntry *entry, const Cell *cell, Side side, Str name) {
    // A cell's passing macros, which it undefines again, are its own business.
    const MacroChange *own =
        cell->sides[side] ? map_get(&cell->sides[side]->macros_left, name) : NULL;
    if (!own) return false;
    // A default gives way to a definition that an #if has since switched on above it.
    if (entry->macro->is_default && !own->macro->is_default && cell->standing == STANDING_IN_FORCE)
        return false;
    return entry->owner->age > cell->age ||
           (cell->standing != STANDING_IN_FORCE && !entry->undefiner && !entry->is_shadow);
}

static bool has_used(const Cell *cell, Side side, Str name) {
    return cell->sides[side] && map_get(&cell->sides[side]->macros_used, name);
}

// `#define N 8` must not break an older kernel that has a parameter N.
static bool reaches_code(const MacroEntry *entry, const Cell *cell, Side side, Str name) {
    vec_each (supplanted, &entry->owner->supplants)
        if (str_equal(*supplanted, name) && cell->first_run > entry->owner->first_run) return true;
    bool is_further_down = entry->owner->run == cell->run && entry->owner->age > cell->age &&
                           entry->owner->kind != CELL_FORCED;
    return entry->first_age <= cell->age && (!is_further_down || has_used(cell, side, name));
}

// Whether `lower` has run since `cell`, and is no edit of a cell above it.
static bool is_below(const Cell *lower, const Cell *cell) {
    return lower->age > cell->age &&
           (lower->run == cell->run || lower->first_run > cell->first_run);
}

// Whether an edit of the cell has brought the #undef. What stays of the cell never stood below
// that.
static bool is_new_in_edit(const Cell *ender, const Cell *cell, Str name) {
    if (cell->standing == STANDING_IN_FORCE || ender->first_run != cell->first_run ||
        ender->run <= cell->run)
        return false;
    const MacroChange *own = map_get(&cell->sides[SIDE_HOST]->macros_left, name);
    return !own || !own->was_undefined;
}

// The first definition after an #undef below the cell, or NULL. A flag or a sweep reaches all.
static const MacroEntry *find_successor(const MacroEntry *entry, const Cell *cell) {
    const MacroEntry *successor = NULL;
    if (!entry || entry->owner->kind == CELL_FORCED) return NULL;
    for (; entry && (entry->undefiner || entry->owner->age > cell->age); entry = entry->below)
        if (entry->ender && (is_below(entry->ender, cell) ||
                             is_new_in_edit(entry->ender, cell, entry->macro->name)))
            successor = entry;
    return successor;
}

static const MacroEntry *ended_by(const MacroEntry *successor) {
    const MacroEntry *entry = successor->below;
    while (entry->undefiner)
        entry = entry->below;
    return entry;
}

// Running an upper cell again does not reach past the #undef and #define of a cell below it.
static const MacroEntry *skip_reruns_above(const MacroEntry *latest, const Cell *cell) {
    const Cell *upper = latest->owner;
    if (upper->first_run == upper->run || upper->age <= cell->age) return latest;
    for (const MacroEntry *entry = latest->below; entry; entry = entry->below)
        if (entry->follows_undef && !entry->undefiner && entry->owner->age <= cell->age &&
            entry->owner->first_run > upper->first_run &&
            entry->owner->first_run <= cell->first_run)
            return entry;
    return latest;
}

static bool is_above(const Cell *upper, const Cell *cell) {
    return upper->run == cell->run ? upper->age < cell->age : upper->first_run < cell->first_run;
}

// Whether a guard that `upper` has defined holds in `cell`. Without ids, either may be an edit of
// the other. A header that was edited since `upper` ran is read again, so that it is checked.
static bool keeps_out(const Cell *upper, const Cell *cell, MacroUse use) {
    bool is_edited = upper->files_edited_at && upper->files_edited_at < cell->age;
    return upper->id.len && cell->id.len && is_above(upper, cell) &&
           !(use == MACRO_HEADER_GUARD && is_edited);
}

static const Macro *find_default_above(const MacroEntry *entry, const Cell *cell, MacroUse use) {
    for (; entry; entry = entry->below) {
        const Cell *author = entry->undefiner ? entry->undefiner : entry->owner;
        if (entry->undefiner || entry->is_shadow) {
            if (author->age < cell->age || is_above(author, cell)) return NULL;
        } else if (is_above(author, cell)) {
            return entry->macro->is_default && keeps_out(author, cell, use) ? entry->macro : NULL;
        }
    }
    return NULL;
}

static const Macro *find_once_above(const MacroTable *table, const Cell *cell, Str path) {
    static const Macro once = {.name = {"once", sizeof "once" - 1}, .hash = 1};
    const Cells *readers = map_get(&table->once, path);
    for (size_t i = 0; readers && i < readers->len; i++)
        if (keeps_out(readers->items[i], cell, MACRO_HEADER_GUARD)) return &once;
    return NULL;
}

const Macro *macros_find(const MacroTable *table, const Cell *cell, Side side, Str name,
                         MacroUse use) {
    const MacroEntry *entry = map_get(&table->entries, name);
    if (!entry) return use == MACRO_HEADER_GUARD ? find_once_above(table, cell, name) : NULL;
    bool is_guard = macro_use_is_guard(use);
    const Macro *upper_default = is_guard ? find_default_above(entry, cell, use) : NULL;
    if (upper_default) return upper_default;
    entry = skip_reruns_above(entry, cell);
    const MacroEntry *successor = find_successor(entry, cell);
    if (successor) entry = ended_by(successor);
    if (use == MACRO_DEFINED) return outranks(entry, cell, side, name) ? entry->macro : NULL;
    vec_each (shadow, &cell->shadows)
        if (str_equal((*shadow)->name, name) && entry->owner->age <= cell->age) return NULL;
    bool asks_if_defined = use == MACRO_TESTED || is_guard;
    if (entry->owner == cell) {
        // Above its own #define. The definition that it saw there at first may be gone by now.
        if (!entry->previous)
            return !asks_if_defined && has_used(cell, side, name) ? entry->macro : NULL;
        entry = entry->previous;
    }
    if (entry->undefiner && entry->undefiner != cell &&
        (asks_if_defined || entry->undefiner->age < cell->age))
        return NULL;
    // Any other default or include guard must not keep out the edited text that defines it again.
    if (entry->is_shadow || (is_guard && entry->macro->is_default)) return NULL;
    return use != MACRO_IN_CODE || reaches_code(entry, cell, side, name) ? entry->macro : NULL;
}

const Macro *macros_latest(const MacroTable *table, Str name, const Cell **owner) {
    const MacroEntry *entry = map_get(&table->entries, name);
    if (!entry || entry->undefiner || entry->is_shadow) return NULL;
    if (owner) *owner = entry->owner;
    return entry->macro;
}

unsigned macros_changed_at(const MacroTable *table, Str name) {
    const MacroEntry *entry = map_get(&table->entries, name);
    return !entry ? 0 : entry->undefiner ? entry->undefiner->age : entry->owner->age;
}

static bool is_revocable(const MacroEntry *entry) {
    return entry->undefiner ? entry->undefiner->id.len : entry->owner->id.len && !entry->is_shadow;
}

void macros_mark_needed(const MacroTable *table) {
    for (size_t i = 0; i < table->entries.cap; i++) {
        const MacroEntry *entry = table->entries.slots[i].value;
        for (int depth = 0; entry && depth <= MOST_KEPT_BELOW; depth++) {
            cell_needed(entry->owner, 1);
            if (entry->undefiner) cell_needed(entry->undefiner, 1);
            entry = is_revocable(entry) ? entry->below : NULL;
        }
    }
}

void macros_mark_ended(const MacroTable *table, const Cells *cells, Side side) {
    for (size_t i = table->has_ended ? cells->len : 0; i > 0; i--) {
        const Cell *cell = cells->items[i - 1];
        if (!cell->need) continue;
        vec_each (query, &cell->sides[side]->text.queries) {
            const MacroEntry *successor =
                find_successor(map_get(&table->entries, query->name), cell);
            if (!successor) continue;
            cell_needed(successor->owner, 1);
            cell_needed(successor->ender, 1);
            cell_needed(ended_by(successor)->owner, 1);
        }
    }
}

static bool keeps_older(const MacroEntry *entry, const Cell *cell, Side side, Str name) {
    if (find_successor(entry, cell) != entry || ended_by(entry)->macro->hash == entry->macro->hash)
        return false;
    if (!has_used(cell, side, name) && ended_by(entry)->owner != cell) return false;
    vec_each (item, &cell->sides[side]->items)
        if ((*item)->kind != ITEM_STATEMENT && (*item)->kind != ITEM_VARIABLE) return true;
    return false;
}

void macros_note_ended(Buf *notes, const MacroTable *table, const Cells *cells, const Cell *cell,
                       Side side) {
    vec_each (change, &cell->sides[side]->text.changes) {
        const MacroEntry *entry = map_get(&table->entries, change->name);
        if (!entry || entry->ender != cell || entry->macro->takes_arguments ||
            entry->macro->is_undefinition || str_is(change->name, "assert"))
            continue;
        vec_each (older, cells) {
            if (!keeps_older(entry, *older, side, change->name)) continue;
            buf_printf(notes,
                       "note: %s keeps the older %.*s, as in a program; without the #undef it "
                       "would get the new one\n",
                       (*older)->span.source->name, STR_ARG(change->name));
            break;
        }
    }
}
