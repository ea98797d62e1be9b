// Each of the notebook's statics is compiled as an inline variable, or inside an inline function.
// It then has a symbol, as does the guard that says whether it has been initialised. The first
// object to have the symbol defines it. The worker points every later object at that one before
// any of its code runs, so its initialiser finds the guard set and does nothing.
//
// This file decides when the worker's one is out of date: when its declaration has run again, or
// when its type has changed.
//
// A library's text is not ours to rewrite. Its statics may have internal linkage, and then the
// worker changes each instruction that names one.
#include "engine/statics.h"

#include "base/cxx_library.h"
#include "emit/names.h"
#include "emit/tokens.h"
#include "engine/functions.h"
#include "engine/stages.h"
#include "engine/static_symbols.h"

typedef struct StaticRecord {
    char *key;
    uint64_t run; // tells one run of its declaration from another
    unsigned library_edits;
    bool is_in_library; // a compiled one
    uint64_t version;   // of a function's code
    uint64_t size;      // 0 if it is not known
    Shape shape;
    HeldCode held;
    Buf shown; // its name, if it is the user's and can change
    // What its initialiser was, until the user has been told of a change.
    bool is_watched;
    uint64_t text_hash;
    HeldCode made_from;
} StaticRecord;

static void record_free(StaticRecord *record) {
    if (!record) return;
    shape_free(&record->shape);
    held_code_free(&record->held);
    held_code_free(&record->made_from);
    buf_free(&record->shown);
    free(record->key);
    free(record);
}

// A constant's value follows every edit. A header's text does not run again by being included
// again.
static uint64_t run_of(const Plan *plan, const Static *found, const DataSymbol *symbol) {
    Item *owner = found->owner;
    const Cell *cell = notebook_cell(plan->job->notebook, owner->age);
    bool is_in_cell = cell && cell->span.source == owner->tokens.begin->source;
    if (symbol->is_read_only || owner->kind == ITEM_CONSTANT) {
        Reach reach = {.notebook = plan->job->notebook, .form = FORM_WHOLE, .skips_unnamed = true};
        reach_add_item(&reach, owner);
        uint64_t hash = reach_hash(&reach);
        reach_free(&reach);
        // A template's variable counts among the constants, but can have been written to.
        return symbol->is_read_only || !is_in_cell ? hash : hash + owner->age;
    }
    if (is_in_cell) return owner->age;
    uint64_t hash = 0;
    for (const Token *at = owner->tokens.begin; at < owner->tokens.end; at++)
        hash = at->from_macro ? hash : str_hash(at->text, hash);
    return hash;
}

static void note_held_code(StaticRecord *record, const Plan *plan) {
    if (!held_code_is_possible(&record->held)) return;
    CodeRanges steps = {0};
    vec_each (step, &plan->unit.run.steps)
        vec_push(&steps, (*step)->tokens);
    held_code_note(&record->held, plan->job->notebook, &steps, &plan->reach.items);
    vec_free(&steps);
}

static void note_drop(Buf *notes, const Static *found, Str stale_code, const char *other_reason) {
    buf_puts(notes, "note: '");
    hide_generated_names(notes, found->shown);
    buf_puts(notes, "' was dropped and starts afresh, as ");
    if (stale_code.len)
        held_code_describe_stale(notes, stale_code);
    else
        buf_puts(notes, other_reason);
    buf_putc(notes, '\n');
}

static uint64_t hash_origin(const Static *found) {
    Buf origin = {0};
    static_write_origin(&origin, found);
    uint64_t hash = str_hash(buf_str(&origin), 0);
    buf_free(&origin);
    return hash;
}

static void watch_initializer(StaticRecord *record, const Plan *plan, const Static *found) {
    Buf origin = {0};
    Arena arena = {0};
    static_write_origin(&origin, found);
    record->is_watched = true;
    record->text_hash = str_hash(buf_str(&origin), 0);
    held_code_note_words(&record->made_from, plan->job->notebook,
                         tokens_from_text(buf_str(&origin), &arena), found->name);
    arena_free(&arena);
    buf_free(&origin);
}

// A program would start with the new value, as with `static std::mt19937 engine(SEED)`.
static void note_initializer(StaticRecord *record, const Plan *plan, const Static *found,
                             StaticChanges *changes) {
    if (!record->is_watched || !found->owner || plan->job->is_sweep_point ||
        (record->text_hash == hash_origin(found) &&
         !held_code_find_stale(&record->made_from, plan->job->notebook).len))
        return;
    record->is_watched = false;
    statics_note_kept_value(&changes->notes, buf_text(&record->shown), found->owner);
}

void statics_note_kept_value(Buf *notes, const char *name, const Item *owner) {
    buf_printf(notes,
               "note: '%s' keeps its value, although its initialiser has changed, or something "
               "that it names has; %s to start it afresh\n",
               name,
               owner->tokens.begin->source->is_file ? "use %reset" : "run its declaration again");
}

static bool is_new(const LoadedStatics *loaded, const Plan *plan, const Static *found,
                   const DataSymbol *symbol, StaticChanges *changes) {
    const Notebook *notebook = plan->job->notebook;
    Buf types = {0};
    static_write_types(&types, found);
    StaticRecord *record = map_get(&loaded->records, found->key);
    uint64_t run = found->owner ? run_of(plan, found, symbol)
                                : loaded->library_restarts + changes->restarts_libraries;
    bool is_in_library = map_get(&plan->job->statics_of_libraries, found->library_symbol);
    // Its constructors have run on its own copy.
    if (record && is_in_library && !record->is_in_library) {
        if (!symbol->is_read_only)
            note_drop(&changes->notes, found, str_from(""), "a compiled library has it too");
        record = NULL;
    }
    if (job_cells_renew(plan->job, found->owner)) record = NULL;
    if (record && !record->size) record->size = symbol->size;
    bool is_same_run =
             record && record->run == run &&
             (!found->library_symbol.len || record->library_edits == changes->library_edits),
         has_same_type = is_same_run && (!symbol->size || record->size == symbol->size) &&
                         shape_holds(&record->shape, notebook, buf_str(&types));
    Str stale_code = has_same_type ? held_code_find_stale(&record->held, notebook) : (Str){0};
    bool is_current = has_same_type && !stale_code.len;
    if (is_same_run && !is_current && !symbol->is_read_only && !plan->job->is_sweep_point)
        note_drop(&changes->notes, found, stale_code, "its type has changed");
    if (is_current) {
        shape_complete(&record->shape, &record->held, notebook, buf_str(&types));
        note_initializer(record, plan, found, changes);
    } else {
        record = alloc_zeroed(sizeof *record);
        *record = (StaticRecord){str_copy(found->key),
                                 run,
                                 .library_edits = changes->library_edits,
                                 .is_in_library = is_in_library,
                                 .size = symbol->size,
                                 .shape = shape_take(notebook, buf_str(&types)),
                                 .held = held_code_for(notebook, buf_str(&types))};
        if (found->owner && found->owner->kind != ITEM_CONSTANT && !symbol->is_read_only) {
            hide_generated_names(&record->shown, found->shown);
            watch_initializer(record, plan, found);
        }
        vec_push(&changes->fresh, record);
    }
    if (!is_current || !symbol->is_read_only) note_held_code(record, plan);
    buf_free(&types);
    return !is_current;
}

void statics_link_functions(const LoadedStatics *loaded, const Plan *plan, const ObjectFile *object,
                            uint64_t options_hash, Arena *arena, RunRequest *request,
                            StaticChanges *changes) {
    // Old code knows only the libraries' old statics.
    options_hash += loaded->library_restarts + changes->restarts_libraries;
    vec_each (symbol, &object->addressed) {
        uint64_t version = function_version(plan, *symbol);
        if (!version) continue;
        const StaticRecord *old = map_get(&loaded->records, *symbol);
        bool is_fresh = !old || old->run != (version ^ options_hash);
        list_push(arena, &request->statics, (StaticLink){*symbol, *symbol, .is_new = is_fresh});
        if (!is_fresh) continue;
        StaticRecord *record = alloc_zeroed(sizeof *record);
        *record = (StaticRecord){
            .key = str_copy(*symbol), .run = version ^ options_hash, .version = version};
        vec_push(&changes->fresh, record);
    }
}

// As with `inline int (*handler)() = hook;`, a header's variable may hold a function that the
// header only declares.
static bool holds_edited_hook(const LoadedStatics *loaded, const Plan *plan,
                              const ObjectFile *object, Arena *arena) {
    vec_each (symbol, &object->addressed) {
        const StaticRecord *old = map_get(&loaded->records, *symbol);
        Str name = old ? name_without_scope(symbol_plain_name(arena, *symbol)) : (Str){0};
        vec_each (include, &plan->unit.includes)
            if (old && include->library && map_get(&include->library->prototypes, name) &&
                old->version != function_version(plan, *symbol))
                return true;
    }
    return false;
}

static bool has_libraries(const ObjectFile *object) {
    vec_each (name, &object->undefined)
        if (str_is(*name, ABI_LIBRARIES_INITIALIZED)) return true;
    return false;
}

static void add_link(const ObjectFile *object, StaticLink link, Arena *arena, RunRequest *request) {
    vec_each (symbol, &object->internal_data) {
        if (!str_equal(symbol->name, link.symbol)) continue;
        link.address = symbol->address;
        vec_each (use, &symbol->uses)
            list_push(arena, &link.uses, *use);
    }
    list_push(arena, &request->statics, link);
}

static void link_with_guard(const ObjectFile *object, StaticLink link, bool waits, Arena *arena,
                            RunRequest *request) {
    add_link(object, link, arena, request);
    link.holds_back = waits;
    link.symbol = static_guard(arena, link.symbol);
    if (link.library_symbol.len) link.library_symbol = static_guard(arena, link.library_symbol);
    link.key = arena_printf(arena, "guard %s", link.key.data);
    add_link(object, link, arena, request);
}

// Under nvcc, a device variable has a host variable of the same name, which stands for it.
static bool is_on_device(const RunRequest *request, const Static *found) {
    vec_each (link, &request->variables)
        if (str_equal(link->name, found->spelled)) return true;
    return false;
}

// Code finds these by their distance from one block, so they cannot be moved one by one.
static void note_thread_local(const LoadedStatics *loaded, const Static *found,
                              StaticChanges *changes) {
    if (loaded->has_noted_thread_locals || changes->notes_thread_locals) return;
    changes->notes_thread_locals = true;
    buf_printf(&changes->notes,
               "note: each cell has its own copy of a library's static thread_local variables, "
               "such as '%s'\n",
               found->shown.data);
}

// Returns whether there are any.
static bool link_internal_data(const LoadedStatics *loaded, const Plan *plan,
                               const ObjectFile *object, Arena *arena, RunRequest *request,
                               StaticChanges *changes) {
    bool has_any = false;
    vec_each (each, &object->internal_data) {
        const DataSymbol *symbol = static_behind(&object->internal_data, each, arena);
        Static found;
        if (!symbol || !static_identify(plan, symbol->name, arena, &found) || found.owner ||
            is_on_device(request, &found))
            continue;
        has_any = true;
        bool is_fresh = is_new(loaded, plan, &found, symbol, changes);
        if (symbol->is_per_thread) {
            if (!is_fresh) note_thread_local(loaded, &found, changes);
            continue;
        }
        link_with_guard(object,
                        (StaticLink){symbol->name, found.key, is_fresh, .follows_libraries = true},
                        false, arena, request);
    }
    return has_any;
}

static void link_own_internal_data(const LoadedStatics *loaded, const Plan *plan,
                                   const ObjectFile *object, Arena *arena, RunRequest *request,
                                   StaticChanges *changes) {
    vec_each (each, &object->internal_data) {
        const DataSymbol *symbol = static_behind(&object->internal_data, each, arena);
        Static found;
        if (!symbol || !str_contains(symbol->name, ABI_INTERNAL_STATIC) || symbol->is_per_thread ||
            !static_identify(plan, symbol->name, arena, &found) || !found.owner)
            continue;
        bool is_fresh = is_new(loaded, plan, &found, symbol, changes);
        link_with_guard(object, (StaticLink){symbol->name, found.key, .is_new = is_fresh},
                        stages_defer(plan->job, found.owner), arena, request);
    }
}

// A compiled library's constructors do not run again, so its copy stays through most edits.
static bool outdates_library(const LoadedStatics *loaded, const Plan *plan, const Static *found,
                             const DataSymbol *symbol) {
    const StaticRecord *record = map_get(&loaded->records, found->key);
    if (!record || !found->library_symbol.len) return false;
    return (record->size && symbol->size && record->size != symbol->size) ||
           (found->owner && record->run != run_of(plan, found, symbol));
}

void statics_link(const LoadedStatics *loaded, const Plan *plan, const ObjectFile *object,
                  unsigned library_edits, Arena *arena, RunRequest *request,
                  StaticChanges *changes) {
    bool with_libraries = has_libraries(object), has_library_data = false,
         is_edited = library_edits != loaded->library_edits,
         is_stale =
             !is_edited && (registrations_are_stale(&loaded->registrations, plan->job) ||
                            (with_libraries && holds_edited_hook(loaded, plan, object, arena)));
    changes->library_edits = library_edits;
    changes->restarts_libraries = is_edited || is_stale;
    vec_each (each, &object->data) {
        const DataSymbol *symbol = static_behind(&object->data, each, arena);
        Static found;
        if (!symbol || !static_identify(plan, symbol->name, arena, &found)) continue;
        // A library's constant needs no sharing, and a device variable has its own.
        if (found.owner ? found.owner->kind == ITEM_DEVICE_VARIABLE
                        : symbol->is_read_only && !str_starts(found.spelled, ABI_LITERAL))
            continue;
        if (!found.owner && is_on_device(request, &found)) continue;
        StaticLink link = {symbol->name, found.key,
                           .follows_libraries =
                               with_libraries && !found.owner && !symbol->is_inline,
                           .library_symbol = found.library_symbol,
                           .replaces_library = outdates_library(loaded, plan, &found, symbol)};
        link.is_new = is_new(loaded, plan, &found, symbol, changes);
        has_library_data |= !found.owner && !symbol->is_read_only;
        link_with_guard(object, link, stages_defer(plan->job, found.owner), arena, request);
    }
    link_own_internal_data(loaded, plan, object, arena, request, changes);
    if (with_libraries)
        has_library_data |= link_internal_data(loaded, plan, object, arena, request, changes);
    if (is_stale && !plan->job->is_sweep_point)
        buf_puts(&changes->notes,
                 "note: the static variables of libraries start afresh, as a function "
                 "that was registered with one has been replaced or removed\n");
    if (!has_library_data && !plan->job->links_libraries && !plan->job->renewals.len) return;
    registrations_note_lost(&loaded->registrations, plan, changes->restarts_libraries,
                            &changes->notes);
    registrations_find(&changes->registrations, plan);
}

void statics_link_program(const ObjectFile *object, Arena *arena, RunRequest *request) {
    vec_each (symbol, &object->data)
        if (symbol->is_inline && !symbol->is_read_only)
            list_push(arena, &request->statics,
                      (StaticLink){symbol->name, symbol->name, .library_symbol = symbol->name});
}

void statics_record(LoadedStatics *loaded, StaticChanges *changes, bool are_initialized) {
    vec_each (each, &changes->fresh) {
        StaticRecord *record = *each, *old = map_get(&loaded->records, str_from(record->key));
        if (!are_initialized) record->run = UINT64_MAX;
        map_put(&loaded->records, str_from(record->key), record);
        record_free(old);
    }
    changes->fresh.len = 0;
    registrations_record(&loaded->registrations, &changes->registrations,
                         changes->restarts_libraries);
    loaded->library_edits = changes->library_edits;
    loaded->library_restarts += changes->restarts_libraries;
    loaded->has_noted_thread_locals |= changes->notes_thread_locals;
}

void static_changes_free(StaticChanges *changes) {
    vec_each (record, &changes->fresh)
        record_free(*record);
    vec_free(&changes->fresh);
    registrations_free(&changes->registrations);
    buf_free(&changes->notes);
}

void loaded_statics_list(const LoadedStatics *loaded, Buf *names) {
    for (size_t i = 0; i < loaded->records.cap; i++) {
        const StaticRecord *record = loaded->records.slots[i].value;
        if (record && record->shown.len)
            buf_printf(names, "%s%s (back at its initial value)", names->len ? ", " : "",
                       record->shown.data);
    }
}

void loaded_statics_free(LoadedStatics *loaded) {
    for (size_t i = 0; i < loaded->records.cap; i++)
        record_free(loaded->records.slots[i].value);
    map_free(&loaded->records);
    registrations_free(&loaded->registrations);
    callbacks_free(&loaded->callbacks);
    *loaded = (LoadedStatics){0};
}
