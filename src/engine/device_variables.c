// A variable lives in the first module that has it, and is known by its name as the demangler
// spells it: "counts", "total<float>", "next()::n". Its version covers its type and the run of its
// declaration, and not its initial value, so that no edit elsewhere resets it.
#include "engine/device_variables.h"

#include "emit/names.h"
#include "emit/tokens.h"
#include "engine/device_addresses.h"
#include "engine/statics.h"

typedef struct {
    Tokens head; // the specifiers
    Declarator declarator;
    unsigned specifies;
} Declared;

typedef Vec(Declared) Declareds;

static bool is_read_only(const Declared *variable) {
    if (variable->specifies & SPECIFIES_CONSTEXPR) return true;
    return variable->declarator.is_indirect ? variable->declarator.is_const_pointer
                                            : variable->specifies & SPECIFIES_CONST;
}

// Whether code could tell a module's own copy of the constant from another's: by its address, or by
// a mutable member. `rest` is the code below its name.
static bool has_identity(const Declared *constant, const Specifiers *specifiers, Tokens rest) {
    const Token *name = constant->declarator.name, *type = specifiers->type_name;
    bool is_array = token_is(name + 1, "[");
    if (!is_array && type && !token_is_system_scalar(type) &&
        !(constant->specifies & SPECIFIES_CONSTEXPR))
        return true;
    for (const Token *at = rest.begin; at < rest.end; at++)
        if (str_equal(at->text, name->text) &&
            ((is_array && !token_is(at + 1, "[")) ||
             (token_is(at - 1, "&") && token_among(at - 2, "return = ( , {"))))
            return true;
    return false;
}

static void add_statics(Declareds *list, Tokens rest) {
    while (token_among(rest.begin - 1, "const constexpr volatile __shared__ __device__"))
        rest.begin--;
    Specifiers specifiers = specifiers_parse(rest, (Context){0});
    if (specifiers.specifies & SPECIFIES_SHARED) return;
    const Token *at = specifiers.specifiers.end;
    do {
        Declared variable = {specifiers.specifiers,
                             declarator_parse((Tokens){at, rest.end}, &specifiers, (Context){0}),
                             specifiers.specifies};
        if (variable.declarator.name && !variable.declarator.body &&
            (!is_read_only(&variable) ||
             has_identity(&variable, &specifiers,
                          (Tokens){variable.declarator.name + 1, rest.end})))
            vec_push(list, variable);
        at = variable.declarator.tokens.end + 1;
    } while (at < rest.end && token_is(at - 1, ","));
}

static bool declares_variable(const Item *item) {
    bool is_template = item->kind == ITEM_CONSTANT &&
                       item_specifies(item, SPECIFIES_TEMPLATE | SPECIFIES_SPECIALIZATION) &&
                       item_specifies(item, SPECIFIES_DEVICE_STORAGE) &&
                       !item_specifies(item, SPECIFIES_CONSTEXPR | SPECIFIES_SHARED);
    return is_template || (item->kind == ITEM_DEVICE_VARIABLE && !item->is_forward);
}

// The item itself, or else the statics in its functions that cells must share. The caller frees the
// list.
static Declareds find_variables(const Item *item) {
    Declareds list = {0};
    if (declares_variable(item)) {
        vec_push(&list, (Declared){item->specifiers.specifiers, item->declarator,
                                   item->specifiers.specifies});
        return list;
    }
    if (item->kind != ITEM_FUNCTION && item->kind != ITEM_TYPE) return list;
    int depth = item->kind == ITEM_TYPE ? -1 : 0;
    for (const Token *at = item->tokens.begin; at < item->tokens.end; at++) {
        depth += token_is(at, "{") - token_is(at, "}");
        if (depth > 0 && token_is(at, "static")) add_statics(&list, (Tokens){at, item->tokens.end});
    }
    return list;
}

// Words reach much that only shares a name with a member.
static bool shapes_data(const void *context, const Item *item) {
    (void)context;
    return (item->kind == ITEM_TYPE || item->kind == ITEM_CONSTANT ||
            item_specifies(item, SPECIFIES_CONSTEXPR)) &&
           !item->is_nameless;
}

// A vtable holds functions' numbers, so an object follows an edit of their bodies.
static uint64_t hash_without_bodies(Item *item) {
    Tokens layout = item_form(item, FORM_LAYOUT)->tokens;
    uint64_t hash = item->pack;
    for (const Token *at = layout.begin; at < layout.end; at++) {
        bool is_body =
            item->kind == ITEM_TYPE && at > layout.begin && token_is(at, "{") &&
            !token_is_copy_of(at, item->specifiers.class_body ? item->specifiers.class_body : at) &&
            token_among(at - 1, ") const override final noexcept");
        if (is_body) at = tokens_closer(at, layout.end);
        hash = str_hash(at->text, hash);
    }
    return hash;
}

// A sum over the types and constants that the tokens reach.
static uint64_t hash_reached(const DeviceCode *code, Tokens tokens, uint64_t (*hash)(Item *)) {
    Reach reach = {.notebook = code->job->notebook,
                   .side = SIDE_DEVICE,
                   .form = FORM_LAYOUT,
                   .admits = shapes_data,
                   .skips_unnamed = true};
    for (const Token *at = tokens.begin; at < tokens.end; at++)
        if (at->kind == TOKEN_WORD) reach_add_definitions(&reach, at->text);
    reach_close(&reach);
    uint64_t sum = 0;
    vec_each (item, &reach.items)
        if (!(*item)->is_forward) sum += hash(*item);
    reach_free(&reach);
    return sum;
}

uint64_t device_types_hash(const DeviceCode *code, Tokens tokens) {
    return hash_reached(code, tokens, hash_without_bodies);
}

static uint64_t hash_tokens(const DeviceCode *code, Tokens tokens, uint64_t hash) {
    for (const Token *at = tokens.begin; at < tokens.end; at++)
        hash = str_hash(at->text, hash);
    return hash + device_types_hash(code, tokens);
}

static size_t count_elements(const Token *initializer) {
    const Token *open = initializer + token_is(initializer, "=");
    size_t count = 0;
    if (!token_is(open, "{")) return open->text.len;
    for (Tokens list = token_inside(open); list.begin < list.end; count++)
        take_list_element(&list);
    return count;
}

// The compilers fold a constant's value into code, so there the value counts too.
static uint64_t type_hash(const DeviceCode *code, const Declared *variable) {
    const Declarator *declarator = &variable->declarator;
    const Token *after_name = declarator->full_name.end, *value = declarator->initializer;
    bool value_counts = is_read_only(variable) || (variable->specifies & SPECIFIES_AUTO);
    uint64_t hash = hash_tokens(code, variable->head, 0);
    hash = hash_tokens(code, (Tokens){declarator->tokens.begin, declarator->full_name.begin}, hash);
    hash = hash_tokens(
        code, (Tokens){after_name, value && !value_counts ? value : declarator->tokens.end}, hash);
    if (value && token_is(after_name, "[") && after_name->partner == 1)
        hash += count_elements(value);
    return hash;
}

// Running its cell again runs a declaration again. Including its header again does so only after an
// edit of its own lines.
static uint64_t declaration_run(const DeviceCode *code, const Item *item,
                                const Declared *variable) {
    const Cell *cell = notebook_cell(code->job->notebook, item->age);
    const Token *first = variable->declarator.name, *last = variable->declarator.tokens.end - 1;
    if (cell && cell->span.source == item->tokens.begin->source) return item->age;
    if (!first->source || first->source != last->source) return 0;
    uint64_t hash = 0;
    for (size_t line = source_position(first->source, first->offset).line,
                end = source_position(last->source, last->offset).line;
         line <= end; line++)
        hash = str_hash(source_line(first->source, line), hash);
    return hash;
}

// Of the variables of that name, or of all for an empty one.
static uint64_t version_of(const DeviceCode *code, const Item *item, Str name) {
    Declareds variables = find_variables(item);
    uint64_t version = 0;
    vec_each (variable, &variables)
        if (!name.len || str_equal(variable->declarator.name->text, name))
            version += type_hash(code, variable) + declaration_run(code, item, variable);
    vec_free(&variables);
    return version;
}

uint64_t device_variables_version(const DeviceCode *code, Item *item) {
    return version_of(code, item, (Str){0});
}

static void spell_item(Buf *out, const Item *item) {
    char *whole = alloc_printf("%.*s%.*s", STR_ARG(item_path(item)), STR_ARG(item->name));
    hide_generated_names(out, str_from(whole));
    free(whole);
}

bool device_variable_is_new(const DeviceCode *code, Item *item) {
    if (item->kind != ITEM_DEVICE_VARIABLE || item->is_forward) return false;
    Buf name = {0};
    spell_item(&name, item);
    const LoadedVariable *known = map_get(&code->loaded->variables, buf_str(&name));
    buf_free(&name);
    return !known || known->version != device_variables_version(code, item);
}

static bool is_named(const Item *item, const PtxSymbol *symbol, Str spelled) {
    Buf name = {0};
    spell_item(&name, item);
    bool has_c_linkage = false;
    for (const Scope *scope = item->scope; scope; scope = scope->outer)
        has_c_linkage |= !scope->name.len;
    bool matches = str_equal(str_cut(&spelled, '<'), buf_str(&name)) ||
                   (has_c_linkage && str_equal(symbol->name, item->name));
    buf_free(&name);
    return matches;
}

static void identify_named(const DeviceCode *code, Item *item, VariableUse *use, Arena *arena) {
    use->owner = item;
    use->version += device_variables_version(code, item);
    if (item->kind != ITEM_DEVICE_VARIABLE) return;
    Buf name = {0};
    spell_item(&name, item);
    use->key = arena_str(arena, buf_str(&name));
    use->id = item->id;
    buf_free(&name);
}

// How unlike the item's head is to the function that `words` spell, as in "ns::f(int)::n".
static size_t count_mismatches(DeviceCode *code, const Item *item, Tokens words) {
    const Token *body = item->kind == ITEM_FUNCTION ? item->declarator.body : NULL;
    Tokens head = {item->tokens.begin, body ? body : item->tokens.end},
           path = tokens_from_text(item_path(item), &code->arena);
    size_t count = 0;
    for (const Token *at = words.begin; at < words.end; at++)
        count +=
            !tokens_have(head, at->text) && !tokens_have(path, at->text) && !token_is(at, "::");
    for (const Token *at = path.begin; at < path.end; at++)
        count += !tokens_have(words, at->text);
    for (const Token *at = item->declarator.name; body && at < body; at++)
        count += (token_is_builtin_type(at) || token_among(at, ", * &")) &&
                 !tokens_have(words, at->text);
    return count;
}

// A static belongs to the likeliest of the functions that have one of its name. Among equals, the
// oldest is taken, so that a new overload resets nothing.
static void identify_static(DeviceCode *code, const Reach *reach, VariableUse *use) {
    Tokens words = tokens_from_text(use->key, &code->arena);
    Str name = (--words.end)->text;
    size_t fewest = SIZE_MAX;
    vec_each (each, &reach->items) {
        const Item *item = *each;
        bool is_named =
            tokens_have(words, item->name) &&
            (item->kind != ITEM_FUNCTION || tokens_have(words, item->declarator.name->text));
        uint64_t version = is_named && !declares_variable(item) ? version_of(code, item, name) : 0;
        size_t mismatches = version ? count_mismatches(code, item, words) : SIZE_MAX;
        if (!version || mismatches > fewest ||
            (mismatches == fewest && item->age > use->owner->age))
            continue;
        fewest = mismatches;
        use->owner = item;
        use->version = version;
    }
}

// It has no owner if it is a library's or the compiler's own.
static VariableUse identify(DeviceCode *code, const Reach *reach, const PtxSymbol *symbol) {
    VariableUse use = {.symbol = symbol, .key = names_spell(&code->arena, symbol->name)};
    Str key = use.key;
    bool is_static = str_starts(symbol->name, "_ZZ");
    if (is_static) identify_static(code, reach, &use);
    vec_each (item, &reach->items)
        if (!is_static && declares_variable(*item) && is_named(*item, symbol, key))
            identify_named(code, *item, &use, &code->arena);
    // A function may have several statics of one name, which only their symbols tell apart.
    Str ending = str_slice(symbol->name, symbol->name.len - 2, SIZE_MAX);
    if (is_static && *ending.data == '_' && isdigit((unsigned char)ending.data[1]))
        use.key = arena_printf(&code->arena, "%s #%d", key.data, ending.data[1] - '0' + 2);
    if (!use.id) use.id = str_hash(use.key, 0);
    return use;
}

static VariableLink make_link(const VariableUse *use) {
    PtxKind kind = use->symbol->kind;
    return (VariableLink){.id = use->id,
                          .name = use->key,
                          .lowered = use->symbol->name,
                          .space = kind == PTX_CONSTANT  ? SPACE_CONSTANT
                                   : kind == PTX_MANAGED ? SPACE_MANAGED
                                                         : SPACE_DEVICE,
                          .size = use->symbol->bytes,
                          .is_home = use->is_home};
}

static bool is_constant(const Item *owner) {
    return declares_variable(owner) &&
           is_read_only(&(Declared){.declarator = owner->declarator,
                                    .specifies = owner->specifiers.specifies});
}

// Whether the module may make a pointer to the __constant__, which other modules could be given.
static bool may_give_address(const PtxModule *ptx, const PtxSymbol *constant) {
    vec_each (user, &ptx->symbols) {
        vec_each (mention, &(*user)->mentions)
            if (*mention == constant &&
                (ptx_is_variable(*user) || str_contains((*user)->contents, "cvta.const")))
                return true;
    }
    return false;
}

// Whether code only reads the elements of the array, and so cannot tell a copy by its address.
static bool is_only_indexed(const Reach *reach, const Item *array) {
    vec_each (item, &reach->items) {
        for (const Token *at = (*item)->tokens.begin; at < (*item)->tokens.end; at++)
            if (str_equal(at->text, array->name) &&
                (!token_is(at + 1, "[") || token_is(at - 1, "&")))
                return false;
    }
    return true;
}

// A reference has another declared type, and its address is no constant.
static bool is_used_only_at_run_time(const Unit *unit, const Item *variable) {
    vec_each (entry, &unit->entries) {
        const Item *item = entry->item;
        bool has_code = item->kind == ITEM_FUNCTION || item->kind == ITEM_TYPE, is_exacting = false;
        for (const Token *at = item->tokens.begin; at < item->tokens.end; at++) {
            is_exacting = token_among(at, "static constexpr decltype") ||
                          (is_exacting && !token_is(at, ";") &&
                           !(token_is(at, "{") && token_is(at - 1, ")")));
            bool is_argument = token_is(at - 1, "&") && token_is(at - 2, "<");
            if ((!has_code || is_exacting || is_argument) && str_equal(at->text, variable->name) &&
                at != variable->declarator.name)
                return false;
        }
    }
    return true;
}

// Its initialiser has to be compiled, as that brings the functions into the module.
static bool is_producer(DeviceCode *code, const Item *variable) {
    StrList producers = device_addresses_producers(code, false);
    vec_each (producer, &producers)
        if (str_equal(*producer, variable->name)) return true;
    return false;
}

void device_variables_refer(DeviceCode *code) {
    vec_each (entry, &code->plan.unit.entries) {
        Item *item = entry->item;
        if (item->kind == ITEM_DEVICE_VARIABLE && !item->coexists && !is_constant(item) &&
            !item_specifies(item, SPECIFIES_CONSTANT_SPACE) && !item_type_is_deduced(item) &&
            !is_producer(code, item) && !device_variable_is_new(code, item) &&
            is_used_only_at_run_time(&code->plan.unit, item))
            entry->kind = ENTRY_REFERENCE;
    }
}

static bool is_reference(const VariableUse *use) {
    return use->symbol->kind == PTX_CONSTANT && use->owner &&
           use->owner->kind == ITEM_DEVICE_VARIABLE &&
           !item_specifies(use->owner, SPECIFIES_CONSTANT_SPACE) && !is_constant(use->owner);
}

// The others without an owner are constants, such as the tables that a compiler makes.
static bool is_of_library(const DeviceCode *code, const VariableUse *use) {
    if (code->job->kind != JOB_CELL || !names_library_variable(use->key)) return false;
    Str name = use->key;
    for (ptrdiff_t at; (at = str_find(name, "::")) >= 0;)
        name = str_slice(name, (size_t)at + strlen("::"), name.len);
    name = str_cut(&name, '<');
    bool is_declared = false,
         is_in_function = str_starts(use->symbol->name, "_ZZ") && use->symbol->kind == PTX_GLOBAL;
    Includes includes = notebook_includes(code->job->notebook, SIDE_DEVICE);
    vec_each (include, &includes)
        is_declared |=
            include->library && map_get(&include->library->words, name) &&
            ((include->library->traits & HEADER_HAS_DEVICE_VARIABLES) || is_in_function ||
             (map_get(&include->library->tables, name) && !str_starts(use->symbol->name, "_ZZ")));
    vec_free(&includes);
    return is_declared;
}

void device_variables_describe(DeviceCode *code, const Reach *reach, RunRequest *request,
                               Map *elsewhere, Map *copies) {
    vec_each (symbol, &code->ptx.symbols) {
        if (!ptx_is_variable(*symbol) || str_starts((*symbol)->name, "$")) continue;
        VariableUse use = identify(code, reach, *symbol);
        if (!use.owner && !is_of_library(code, &use)) continue;
        if (!use.owner) use.version = code->library_edits;
        const LoadedVariable *known = map_get(&code->loaded->variables, use.key);
        use.is_home = !known || known->version != use.version ||
                      (known->bytes != (*symbol)->bytes && !is_reference(&use));
        // A copy of what cannot change is as good, and faster.
        if (!use.is_home && use.owner && is_constant(use.owner) &&
            is_only_indexed(reach, use.owner))
            continue;
        vec_push(&code->variables, use);
        VariableLink link = make_link(&use);
        const LoadedVariable *awaited = map_get(&code->loaded->handed_over, use.key);
        link.is_handed_over = use.is_home && awaited && awaited->version == use.version;
        if (!use.is_home && link.space == SPACE_CONSTANT && !is_reference(&use) &&
            !code->is_relocatable && may_give_address(&code->ptx, *symbol)) {
            link.pointer = arena_printf(&code->arena, "%.*s" PTX_ORIGINAL, STR_ARG(link.lowered));
            map_put(copies, (*symbol)->name, *symbol);
        }
        list_push(&code->arena, &request->variables, link);
        if (!use.is_home && (*symbol)->kind != PTX_CONSTANT)
            map_put(elsewhere, (*symbol)->name, *symbol);
    }
}

// The worker can only write to a variable that it was told of, such as a table that the compiler
// made.
static uint64_t announce(DeviceCode *code, const PtxSymbol *symbol, RunRequest *request) {
    vec_each (link, &request->variables)
        if (str_equal(link->lowered, symbol->name)) return link->id;
    VariableUse use = {
        .symbol = symbol, .key = symbol->name, .id = str_hash(symbol->name, 1), .is_home = true};
    list_push(&code->arena, &request->variables, make_link(&use));
    return use.id;
}

void device_variables_add_patches(DeviceCode *code, const LinkedPtx *linked, RunRequest *request) {
    vec_each (patch, &linked->patches) {
        uint64_t holder = announce(code, patch->holder, request);
        bool is_copy = false;
        vec_each (link, &request->variables)
            is_copy |= link->id == holder && !link->is_home;
        if (!is_copy)
            list_push(&code->arena, &request->addresses,
                      (AddressLink){holder, patch->offset, announce(code, patch->target, request),
                                    (uint64_t)patch->addend});
    }
}

// Of a class's data members, with their defaults, and its constructors.
static uint64_t hash_construction(Item *item) {
    const Token *body = item->specifiers.class_body;
    if (item->kind != ITEM_TYPE || !body || token_is(item->specifiers.class_key, "enum")) return 0;
    uint64_t hash = 0;
    for (Tokens rest = token_inside(body); rest.begin < rest.end;) {
        ClassMember member = class_member_parse(rest);
        rest.begin = member.tokens.end;
        const Token *name = member.declarator.name;
        if (member.is_function && !(name && str_equal(name->text, item->name))) continue;
        for (const Token *at = member.tokens.begin; at < member.tokens.end; at++)
            hash = str_hash(at->text, hash);
    }
    return hash;
}

// Of what decides a variable's first value: macros, constants, classes, and what it points to.
static uint64_t initializer_hash(const DeviceCode *code, const Item *item) {
    if (item->kind != ITEM_DEVICE_VARIABLE) return 0;
    uint64_t hash = hash_reached(code, item->tokens, hash_construction);
    if (!item->declarator.initializer) return hash;
    Tokens value = {item->declarator.initializer, item->declarator.tokens.end};
    hash = hash_tokens(code, value, hash);
    for (const Token *at = value.begin; at < value.end; at++) {
        const Items *named = at->kind == TOKEN_WORD
                                 ? notebook_find(code->job->notebook, SIDE_DEVICE, at->text)
                                 : NULL;
        if (named && declares_variable(vec_last(named)))
            hash += device_variables_version(code, vec_last(named));
    }
    return hash;
}

static void note_initializer(const DeviceCode *code, Item *item, LoadedDeviceCode *loaded,
                             Buf *notes) {
    if (item->kind != ITEM_DEVICE_VARIABLE || item->is_forward) return;
    Buf name = {0};
    spell_item(&name, item);
    LoadedVariable *known = map_get(&loaded->variables, buf_str(&name));
    if (known && known->version == device_variables_version(code, item)) {
        bool differs = known->initializer != initializer_hash(code, item);
        if (differs && !known->is_noted) statics_note_kept_value(notes, name.data, item);
        known->is_noted = differs;
    }
    buf_free(&name);
}

void device_variables_note_initializers(const DeviceCode *code, const Plan *host,
                                        LoadedDeviceCode *loaded, Buf *notes) {
    if (code->job->is_sweep_point) return;
    vec_each (use, &code->variables)
        if (!use->is_home && use->owner) note_initializer(code, (Item *)use->owner, loaded, notes);
    vec_each (item, &host->reach.items) {
        const Items *twins = (*item)->kind == ITEM_DEVICE_VARIABLE
                                 ? notebook_find(code->job->notebook, SIDE_DEVICE, (*item)->name)
                                 : NULL;
        for (size_t i = 0; twins && i < twins->len; i++)
            note_initializer(code, twins->items[i], loaded, notes);
    }
}

void device_variables_record(const DeviceCode *code, LoadedDeviceCode *loaded, Buf *notes) {
    vec_each (use, &code->variables) {
        if (!use->is_home) continue;
        LoadedVariable *known = map_get(&loaded->variables, use->key);
        if (known && code->job->is_sweep_point) continue;
        LoadedVariable *awaited = map_get(&loaded->handed_over, use->key);
        bool was_awaited = awaited && awaited->version == use->version;
        if (was_awaited || (awaited && !code->job->is_sweep_point))
            map_put(&loaded->handed_over, arena_str(&loaded->arena, use->key), NULL);
        if (!known)
            map_put(&loaded->variables, arena_str(&loaded->arena, use->key),
                    known = arena_alloc(&loaded->arena, sizeof *known));
        else if (use->owner && known->age == use->owner->age)
            buf_printf(notes, "note: '%s' starts afresh, as its %s has changed\n", use->key.data,
                       is_constant(use->owner)                     ? "type or value"
                       : use->owner->tokens.begin->source->is_file ? "declaration"
                                                                   : "type");
        *known = (LoadedVariable){use->id,
                                  use->version,
                                  use->symbol->bytes,
                                  code->job->is_sweep_point || !use->owner ? 0 : use->owner->age,
                                  use->owner ? initializer_hash(code, use->owner) : 0,
                                  false};
        if (was_awaited) *known = *awaited;
    }
}

static void hand_over(const Map *variables, const Handover *saved, LoadedDeviceCode *next,
                      Buf *lost) {
    for (size_t i = 0; i < variables->cap; i++) {
        const MapSlot *slot = &variables->slots[i];
        const LoadedVariable *variable = slot->value;
        if (!variable || map_get(&next->handed_over, slot->key)) continue;
        bool is_saved = false;
        vec_each (id, &saved->symbols)
            is_saved |= *id == variable->id;
        if (is_saved)
            map_put(&next->handed_over, arena_str(&next->arena, slot->key),
                    arena_copy(&next->arena, variable, sizeof *variable));
        else
            buf_printf(lost, "%s%.*s (back at its initial value)", lost->len ? ", " : "",
                       STR_ARG(slot->key));
    }
}

void device_variables_hand_over(LoadedDeviceCode *loaded, const Handover *saved, Buf *lost) {
    LoadedDeviceCode next = {0};
    hand_over(&loaded->handed_over, saved, &next, lost);
    hand_over(&loaded->variables, saved, &next, lost);
    loaded_device_code_free(loaded);
    *loaded = next;
}
