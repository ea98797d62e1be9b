#include "emit/unit.h"

#include "emit/alignment_marker.h"
#include "emit/externs.h"
#include "emit/own_names.h"
#include "emit/rivals.h"
#include "emit/routines.h"
#include "emit/shared_memory.h"
#include "emit/tokens.h"
#include "emit/variables.h"

void unit_free(Unit *unit) {
    vec_free(&unit->entries);
    map_free(&unit->words);
    map_free(&unit->variables_in_definitions);
    map_free(&unit->parts);
    vec_free(&unit->includes);
    vec_free(&unit->namespaces);
    vec_free(&unit->undefined);
    map_free(&unit->own_names);
    map_free(&unit->folded);
    vec_free(&unit->variables);
    vec_free(&unit->made_anew);
    map_free(&unit->run.releasing);
    map_free(&unit->run.flushing);
    map_free(&unit->run.globals);
    vec_free(&unit->run.shared);
    vec_free(&unit->run.steps);
    vec_free(&unit->setup.steps);
    vec_free(&unit->values);
}

bool unit_mentions(const Unit *unit, const char *parts) {
    for (size_t i = 0; i < unit->words.cap; i++)
        if (unit->words.slots[i].value && str_contains_any(unit->words.slots[i].key, parts))
            return true;
    return false;
}

bool unit_needs_older_constexpr(const Unit *unit, const Item *constant) {
    if (constant->age != unit->age || !form_guesses_constant(constant)) return false;
    vec_each (entry, &unit->entries) {
        const Item *older = entry->item;
        if (older->age != unit->age && form_guesses_constant(older) &&
            !tokens_find(older->specifiers.specifiers, "int unsigned size_t") &&
            tokens_have(constant->tokens, older->name))
            return true;
    }
    return false;
}

bool unit_exports_constant(const Unit *unit, const Item *item) {
    return unit->form == FORM_HOST && item->kind == ITEM_CONSTANT && !item->coexists &&
           item->declarator.initializer && item_specifies(item, SPECIFIES_DEVICE_STORAGE) &&
           !item_specifies(item, SPECIFIES_TEMPLATE | SPECIFIES_SHARED) &&
           unit_mentions(unit, "FromSymbol GetSymbol");
}

static Tokens as_exported(const Unit *unit, const Item *constant, Tokens tokens) {
    TokenVec out = {0};
    tokens_add_generated(&out, unit->arena, tokens.begin, "__attribute__((used)) inline");
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        if (token_is_copy_of(at, constant->declarator.initializer))
            tokens_add_generated(&out, unit->arena, constant->declarator.name,
                                 "asm(\"" ABI_DEVICE_CONSTANT "%lx\")", constant->id);
        if (!token_among(at, "static inline")) vec_push(&out, *at);
    }
    return tokens_freeze(&out, unit->arena);
}

static size_t open_scope(Text *text, const Scope *scope) {
    if (!scope) return 0;
    size_t depth = open_scope(text, scope->outer);
    text_printf(text, "%s {", scope->opening.data);
    return depth + 1;
}

// The host compiler then says if the constant is none. And only so can a floating-point constant
// initialise another.
static Tokens as_constexpr(const Unit *unit, Tokens constant) {
    TokenVec out = {0};
    if (unit->form == FORM_DEVICE)
        tokens_add_generated(&out, unit->arena, constant.begin, "constexpr");
    for (const Token *at = constant.begin; at < constant.end; at++) {
        vec_push(&out, *at);
        if (at->kind == TOKEN_GENERATED && str_is(at->text, "inline"))
            tokens_add_generated(&out, unit->arena, at, "constexpr");
    }
    return tokens_freeze(&out, unit->arena);
}

static Tokens with_value(const Unit *unit, const Item *constant, Tokens tokens,
                         const char *literal) {
    const Token *opener = constant->declarator.initializer, *at = tokens.begin;
    while (at < tokens.end && !token_is_copy_of(at, opener))
        at++;
    TokenVec out = {0};
    tokens_append(&out, (Tokens){tokens.begin, at});
    tokens_add_generated(&out, unit->arena, opener, "=");
    if (item_specifies(constant, SPECIFIES_AUTO)) {
        tokens_add_generated(&out, unit->arena, opener, "(decltype(");
        tokens_append(&out, token_is(opener, "=")
                                ? (Tokens){opener + 1, constant->declarator.tokens.end}
                                : token_inside(opener));
        tokens_add_generated(&out, unit->arena, opener, "))");
    }
    tokens_add_generated(&out, unit->arena, opener, "%s;", literal);
    return tokens_freeze(&out, unit->arena);
}

// The rewriter has made it inline, and g++ cannot know that a compiled library uses it.
static Tokens as_used(const Unit *unit, Tokens tokens) {
    TokenVec out = {0};
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        vec_push(&out, *at);
        if (at->kind == TOKEN_GENERATED && str_is(at->text, "inline"))
            tokens_add_generated(&out, unit->arena, at, "__attribute__((used))");
    }
    return tokens_freeze(&out, unit->arena);
}

// Generated code names the user's variables in text, which does not say that they are no macros.
static void write_undefined(const Unit *unit, Text *text) {
    vec_each (name, &unit->undefined)
        text_undefine(text, *name);
}

static void write_entry(const Unit *unit, Text *text, const UnitEntry *entry, bool is_strict) {
    Item *item = entry->item;
    Tokens tokens = entry->kind == ENTRY_PROTOTYPE   ? form_prototype(item, unit->form)
                    : entry->kind == ENTRY_RIVAL     ? rival_of_function(item, unit->arena)
                    : entry->kind == ENTRY_REFERENCE ? form_device_reference(item)
                                                     : item_form(item, unit->form)->tokens;
    if (tokens.begin == tokens.end) return;
    text->id = unit->is_program && item->tokens.begin->source == unit->cell ? 0 : item->id;
    if ((is_strict || item->age == unit->age) && form_guesses_constant(item))
        tokens = as_constexpr(unit, tokens);
    if (unit_exports_constant(unit, item)) tokens = as_exported(unit, item, tokens);
    if (unit->named_by_libraries && map_get(unit->named_by_libraries, item->name))
        tokens = as_used(unit, tokens);
    const char *literal = item->kind == ITEM_CONSTANT ? map_get(&unit->folded, item->key) : NULL;
    if (literal) tokens = with_value(unit, item, tokens, literal);
    tokens = shared_memory_mark_types(unit, item, variables_mend_decltype(unit, tokens));
    tokens = externs_adapt(unit, item, shared_memory_untype(unit, item, tokens));
    tokens = alignment_mark(unit, item, tokens);
    Claim claim = own_names_claim(unit, item);
    if (item->pack) text_add_lines(text, "#pragma pack(push, %u)", item->pack);
    Str options = unit->form == FORM_DEVICE ? (Str){0} : item->host_options;
    text_begin_host_options(text, options);
    size_t depth = open_scope(text, item->scope);
    text_add_tokens(text, claim.before);
    text_add_tokens(text, own_names_apply(unit, item, tokens));
    text_add_tokens(text, claim.after);
    while (depth--)
        text_printf(text, "}");
    text_end_host_options(text, options);
    if (item->pack) text_add_lines(text, "#pragma pack(pop)");
    write_undefined(unit, text);
}

Str unit_empty_namespace(const Scope *scope, Arena *arena) {
    Str text = str_from("");
    for (; scope; scope = scope->outer)
        text = arena_printf(arena, "%s { %s }", scope->opening.data, text.data);
    return text;
}

void unit_write_code(const Unit *unit, Text *text) {
    write_undefined(unit, text);
    text_add_lines(text, "#line 1 \"generated\"");
    vec_each (name, &unit->namespaces)
        text_printf(text, "%s", name->data);
    bool is_strict = unit->form == FORM_DEVICE;
    vec_each (entry, &unit->entries)
        is_strict |= unit_needs_older_constexpr(unit, entry->item);
    vec_each (entry, &unit->entries)
        write_entry(unit, text, entry, is_strict);
    routines_write(unit, text);
    text_restore_macros(text);
    text_add_lines(text, "%s", "");
}
