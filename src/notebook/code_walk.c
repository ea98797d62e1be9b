#include "notebook/code_walk.h"

#include "emit/lambdas.h"
#include "emit/tokens.h"
#include "notebook/unnamed.h"
#include "notebook/variables.h"

const char as_type, as_code;
// Only as the type of a variable, which the code neither makes nor destroys.
static const char as_existing;

static void meet(Walk *walk, Str word, const char *how) {
    const char *known = map_get(&walk->words, word);
    if (known == how || known == &as_code || (known && how == &as_existing)) return;
    map_put(&walk->words, word, how);
    walk->has_grown = true;
}

static uint64_t take(Walk *walk, Tokens tokens, const char *how, uint64_t hash) {
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        if (at->kind == TOKEN_WORD || at->kind == TOKEN_PUNCTUATOR) meet(walk, at->text, how);
        hash = str_hash(at->text, hash);
    }
    return hash;
}

static const char *how_met(const Walk *walk, const Item *type) {
    return map_get(&walk->words, type->name) == &as_existing ? &as_existing : &as_type;
}

// `owner` is the function, or the class that it stands in.
static bool is_called(const Walk *walk, const Item *owner, const Token *name) {
    if (!name || token_is(name, "what")) return true;
    if (token_is(name - 1, "~")) return how_met(walk, owner) != &as_existing;
    if (token_is(name, "operator")) name++;
    return name->kind == TOKEN_LITERAL || map_get(&walk->words, name->text) == &as_code;
}

static uint64_t take_class(Walk *walk, const Item *item) {
    const Token *body = item->specifiers.class_body;
    const char *how = how_met(walk, item);
    uint64_t hash = take(walk, (Tokens){item->tokens.begin, body}, how, 0);
    for (Tokens rest = token_inside(body); rest.begin < rest.end;) {
        ClassMember member = class_member_parse(rest);
        rest.begin = member.tokens.end;
        // It counts through its definition, if code uses it.
        if (!member.is_function && (member.specifiers.specifies & SPECIFIES_STATIC) &&
            !tokens_find(member.tokens, "inline = {"))
            continue;
        if (!member.is_function)
            hash = take(walk, member.tokens, how, hash);
        else if ((how == &as_type && function_is_virtual(&member.specifiers, &member.declarator)) ||
                 is_called(walk, item, member.declarator.name))
            hash = take(walk, member.tokens, &as_code, hash);
    }
    return hash;
}

static void add_globals(Walk *walk, const Item *item) {
    vec_each (word, &item_form((Item *)item, FORM_HOST)->uses)
        if (notebook_variable(walk->notebook, *word)) map_put(&walk->globals, *word, walk);
}

uint64_t code_walk_take(Walk *walk, const Item *item) {
    for (const Scope *scope = item->scope; scope; scope = scope->outer)
        meet(walk, scope->name, &as_type);
    if (item->kind == ITEM_DIRECTIVE) take(walk, item->tokens, &as_type, 0);
    if (item_is_class(item)) add_globals(walk, item);
    if (item_is_class(item)) return take_class(walk, item);
    if (item->is_forward || item->kind == ITEM_DIRECTIVE) return 0;
    if (item->kind == ITEM_FUNCTION && !is_called(walk, item, item->declarator.name)) return 0;
    if (item->kind == ITEM_GLOBAL && item->is_member &&
        !map_get(&walk->words, item->declarator.name->text))
        return 0;
    // A static that is declared again is a new object, of which old code knows nothing.
    bool has_storage = item->kind == ITEM_GLOBAL || item->kind == ITEM_DEVICE_VARIABLE;
    add_globals(walk, item);
    return take(walk, item->tokens, item->kind == ITEM_TYPE ? how_met(walk, item) : &as_code,
                has_storage && !walk->only_read ? item->age : 0);
}

static bool has_met(const void *walk, Str word) {
    return map_get(&((const Walk *)walk)->words, word) != NULL;
}

// A wrong yes costs the user an object, so one type in common is not enough.
static bool may_call(const Walk *walk, const Item *operator_) {
    UnnamedFit fit =
        unnamed_fit(operator_, &(TypesInUse){walk->notebook, SIDE_HOST, has_met, walk, false});
    return fit == FOR_ANY_TYPES || fit == FOR_ALL_TYPES_MET;
}

// A word does not mean what is in a namespace that the code neither names nor stands in.
static bool is_in_sight(const Walk *walk, const Item *item) {
    for (const Scope *scope = item->scope; scope; scope = scope->outer)
        if (scope->name.len && !str_is(scope->name, UNNAMED_NAMESPACE) &&
            !str_starts(scope->opening, "inline"))
            return item->kind == ITEM_FUNCTION || item->kind == ITEM_TYPE ||
                   map_get(&walk->words, scope->name);
    return true;
}

static void find_items(Walk *walk) {
    walk->items.len = 0;
    for (size_t i = 0; i < walk->words.cap; i++) {
        const MapSlot *word = &walk->words.slots[i];
        const Items *items =
            word->value ? notebook_find(walk->notebook, SIDE_HOST, word->key) : NULL;
        for (size_t k = 0; items && k < items->len; k++)
            if (items->items[k]->is_nameless ? may_call(walk, items->items[k])
                                             : is_in_sight(walk, items->items[k]))
                vec_push(&walk->items, items->items[k]);
    }
}

// `m.get()` does not name the class of `m`, and `f(1)` does not show the lambda in `f`.
static void take_variables(Walk *walk) {
    Vec(const NotebookVariable *) met = {0};
    for (size_t i = 0; i < walk->words.cap; i++) {
        const MapSlot *word = &walk->words.slots[i];
        const NotebookVariable *variable =
            word->value == &as_code ? notebook_variable(walk->notebook, word->key) : NULL;
        if (variable && variable->state == VARIABLE_LIVE) vec_push(&met, variable);
    }
    Arena arena = {0};
    vec_each (variable, &met) {
        Tokens type = tokens_from_text((*variable)->type, &arena);
        for (const Token *at = type.begin; at < type.end; at++)
            if (at->kind == TOKEN_WORD) meet(walk, at->text, &as_existing);
        const Item *declaration = variable_declaration(walk->notebook, *variable);
        if (!declaration || (*variable)->has_spelling) continue;
        take(walk, declaration->specifiers.specifiers, &as_type, 0);
        for (const Token *at = declaration->tokens.begin; at < declaration->tokens.end; at++) {
            const Token *end = lambda_skip(at, declaration->tokens.end);
            if (end > at) take(walk, (Tokens){token_skip(at), end}, &as_code, 0);
        }
    }
    arena_free(&arena);
    vec_free(&met);
}

Walk code_walk_from(const Notebook *notebook, const Map *roots, bool only_read) {
    Walk walk = {.notebook = notebook, .only_read = only_read};
    for (size_t i = 0; i < roots->cap; i++)
        if (roots->slots[i].value) meet(&walk, roots->slots[i].key, roots->slots[i].value);
    if (!walk.has_grown) return walk;
    meet(&walk, str_from(NAMELESS_ITEMS), &as_type);
    meet(&walk, str_from(DIRECTIVE_ITEMS), &as_type);
    while (walk.has_grown) {
        walk.has_grown = false;
        take_variables(&walk);
        find_items(&walk);
        vec_each (item, &walk.items)
            code_walk_take(&walk, *item);
    }
    return walk;
}

void code_walk_free(Walk *walk) {
    map_free(&walk->words);
    map_free(&walk->globals);
    vec_free(&walk->items);
}
