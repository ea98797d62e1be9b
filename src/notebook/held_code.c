// After `Shape *p = new Circle`, p holds the virtual functions of Circle, and all that they call.
// After `std::function<int()> g = [] { return f(); }`, g holds f. Circle and f are roots, found in
// the code that ran with the object at hand.
#include "notebook/held_code.h"

#include "emit/lambdas.h"
#include "emit/tokens.h"
#include "notebook/captures.h"
#include "notebook/code_walk.h"
#include "notebook/reach.h"

#include <ctype.h>

// The library's classes that users derive from, and that declare what() as virtual.
#define EXCEPTIONS "exception runtime_error logic_error invalid_argument out_of_range system_error"

typedef struct HeldPart {
    Str name;
    uint64_t id, hash; // a macro has no id, and a variable has neither
} HeldPart;

static bool add_root(HeldCode *held, Str name, const char *how) {
    const char *known = map_get(&held->roots, name);
    if (known == how || known == &as_code) return false;
    map_put(&held->roots, arena_str(&held->arena, name), how);
    return true;
}

static uint64_t hash_of_macro(const Notebook *notebook, Str name) {
    const Macro *macro = macros_latest(&notebook->macros[SIDE_HOST], name, NULL);
    return macro ? macro->hash : 0;
}

// It may hold both an older and a newer version.
static void record_lambda(HeldCode *held, const Walk *walk, const NotebookVariable *variable) {
    LambdaVersion version = lambda_version_of(walk->notebook, variable);
    version.is_global = map_get(&walk->globals, variable->name);
    vec_each (known, &held->lambdas)
        if (known->hash == version.hash && known->editor == version.editor &&
            known->is_global == version.is_global)
            return;
    if (!version.hash) return;
    version.name = arena_str(&held->arena, version.name);
    vec_push(&held->lambdas, version);
}

static void record_parts(HeldCode *held, const Notebook *notebook) {
    Walk walk = code_walk_from(notebook, &held->roots, held->only_read);
    held->parts.len = 0;
    held->age = notebook->next_age;
    for (size_t i = 0; i < held->roots.cap; i++) {
        const MapSlot *root = &held->roots.slots[i];
        uint64_t hash = root->value ? hash_of_macro(notebook, root->key) : 0;
        if (hash) vec_push(&held->parts, (HeldPart){root->key, 0, hash});
    }
    for (size_t i = 0; i < walk.words.cap; i++) {
        const MapSlot *word = &walk.words.slots[i];
        const NotebookVariable *variable =
            word->value == &as_code ? notebook_variable(notebook, word->key) : NULL;
        if (!variable) continue;
        vec_push(&held->parts, (HeldPart){arena_str(&held->arena, word->key), 0, 0});
        record_lambda(held, &walk, variable);
    }
    vec_each (each, &walk.items) {
        Item *item = *each;
        uint64_t hash = code_walk_take(&walk, item);
        Str name = item->is_nameless ? str_from(NAMELESS_ITEMS) : item->name;
        if (hash) vec_push(&held->parts, (HeldPart){arena_str(&held->arena, name), item->id, hash});
    }
    code_walk_free(&walk);
}

// A new overload changes nothing that was compiled, unless an edit has put it into an older cell.
static bool is_edited_in_beside(const HeldCode *held, const HeldPart *part, const Item *item) {
    if (!part->id || item->kind != ITEM_FUNCTION || item->is_member || item->is_nameless ||
        item->is_forward || item->first_run > held->age || item->run <= held->age ||
        !str_equal(item->name, part->name))
        return false;
    vec_each (known, &held->parts)
        if (known->id == item->id) return false;
    return true;
}

static bool has_changed_variable(const HeldCode *held, const Notebook *notebook, Str name) {
    const NotebookVariable *variable = notebook_variable(notebook, name);
    return variable ? held->only_read && variable->edited_at > held->age
                    : notebook_replaced_variable(notebook, name);
}

Str held_code_find_stale(const HeldCode *held, const Notebook *notebook) {
    Str stale = {0};
    Walk walk = code_walk_from(notebook, &held->roots, held->only_read);
    vec_each (part, &held->parts) {
        if (!stale.len && !part->hash && has_changed_variable(held, notebook, part->name))
            stale = part->name;
        uint64_t macro = part->id ? 0 : hash_of_macro(notebook, part->name);
        if (!stale.len && macro && macro != part->hash) stale = part->name;
        vec_each (item, &walk.items)
            if (!stale.len &&
                ((*item)->id == part->id
                     ? !(*item)->is_forward && code_walk_take(&walk, *item) != part->hash
                     : is_edited_in_beside(held, part, *item)))
                stale = part->name;
    }
    vec_each (lambda, &held->lambdas)
        if (!stale.len && lambda_version_is_stale(lambda, notebook)) stale = lambda->name;
    code_walk_free(&walk);
    return stale;
}

void held_code_describe_stale(Buf *out, Str name) {
    if (str_is(name, NAMELESS_ITEMS))
        buf_puts(out, "it may hold code that uses an older operator");
    else
        buf_printf(out, "it may hold code of the older '%.*s'", STR_ARG(name));
}

static bool names_function_type(Tokens type) {
    for (const Token *at = type.begin; at < type.end; at++)
        if ((token_is(at, ")") && token_is(at + 1, "(")) ||
            (token_is(at, "(") && token_is(at - 1, "noexcept")) ||
            (token_among(at, "function packaged_task future") && token_is(at + 1, "<")))
            return true;
    return false;
}

static bool names_any(Tokens type) {
    for (const Token *at = type.begin; at < type.end; at++)
        if ((token_is(at, "any") && !token_follows_type(at)) ||
            (token_is(at, "shared_ptr") && token_is(at + 2, "void")))
            return true;
    return false;
}

// A map's second argument is the one that has no part in its order.
static void add_keys(HeldCode *held, const Notebook *notebook, Tokens type) {
    static const char containers[] = "set multiset map multimap unordered_set unordered_multiset "
                                     "unordered_map unordered_multimap priority_queue";
    for (const Token *name = type.begin; name < type.end; name++) {
        if (!token_among(name, containers) || !token_is(name + 1, "<")) continue;
        int depth = 1, argument = 0;
        for (const Token *at = name + 2; depth > 0 && at < type.end; at++) {
            depth += token_is(at, "<") - token_is(at, ">") - 2 * token_is(at, ">>");
            argument += depth == 1 && token_is(at, ",");
            if ((argument != 1 || !str_ends(name->text, "map")) &&
                notebook_kind_of((void *)notebook, at->text) == NAME_TYPE)
                vec_push(&held->keys, arena_str(&held->arena, at->text));
        }
    }
}

HeldCode held_code_for(const Notebook *notebook, Str types) {
    HeldCode held = {0};
    Reach reach = {.notebook = notebook, .form = FORM_LAYOUT, .skips_unnamed = true};
    reach_add_text(&reach, types);
    reach_close(&reach);
    Tokens spelled = tokens_from_text(types, &reach.arena);
    held.has_functions = names_function_type(spelled);
    held.has_any = names_any(spelled);
    held.has_deleters = tokens_find(spelled, "shared_ptr");
    add_keys(&held, notebook, spelled);
    bool has_exception = tokens_find(spelled, EXCEPTIONS " exception_ptr");
    vec_each (item, &reach.items) {
        Tokens layout = item_form(*item, FORM_LAYOUT)->tokens;
        if ((*item)->kind != ITEM_TYPE) continue;
        held.has_functions |= names_function_type(layout);
        held.has_any |= names_any(layout);
        held.has_deleters |= tokens_find(layout, "shared_ptr") != NULL;
        add_keys(&held, notebook, layout);
        has_exception |= tokens_find(layout, EXCEPTIONS " exception_ptr") != NULL;
        if (tokens_find(layout, "virtual override"))
            vec_push(&held.bases, arena_str(&held.arena, (*item)->name));
    }
    for (Str rest = str_from(EXCEPTIONS); has_exception && rest.len;)
        vec_push(&held.bases, str_cut(&rest, ' '));
    held.has_virtuals = held.bases.len > 0;
    reach_free(&reach);
    return held;
}

static bool is_or_derives_from(const Item *class_, const Map *classes) {
    for (const Token *at = class_->specifiers.class_key; at < class_->specifiers.class_body; at++)
        if (map_get(classes, at->text)) return true;
    return false;
}

static bool add_classes(HeldCode *held, const Items *reached) {
    Map family = {0};
    vec_each (base, &held->bases)
        map_put(&family, *base, base);
    bool has_added = false;
    for (size_t known = 0; known < family.used;) {
        known = family.used;
        vec_each (item, reached) {
            if (!item_is_class(*item) || !is_or_derives_from(*item, &family)) continue;
            if (!map_get(&family, (*item)->name)) map_put(&family, (*item)->name, item);
            has_added |= add_root(held, (*item)->name, &as_type);
        }
    }
    map_free(&family);
    return has_added;
}

static bool takes_address(const Notebook *notebook, const Token *word) {
    const Token *after = token_opens_template(word + 1) ? token_closer(word + 1) + 1 : word + 1;
    if (token_among(after, "( <<< ::") || token_among(word - 1, ". ->")) return false;
    const NotebookVariable *variable = notebook_variable(notebook, word->text);
    if (variable && !token_is(after, "=")) return lambda_version_of(notebook, variable).hash != 0;
    const Items *items = notebook_find(notebook, SIDE_HOST, word->text);
    if (!items || vec_last(items)->kind != ITEM_FUNCTION || vec_last(items)->is_member)
        return false;
    // A pointer to a device function is a number, which finds its latest definition.
    return !item_specifies(vec_last(items), SPECIFIES_DEVICE) ||
           item_specifies(vec_last(items), SPECIFIES_HOST);
}

static bool add_macros(HeldCode *held, const Notebook *notebook, Tokens words) {
    bool has_added = false;
    for (const Token *at = words.begin; at < words.end; at++) {
        const Macro *macro = macros_latest(&notebook->macros[SIDE_HOST], at->text, NULL);
        if (!macro || !add_root(held, at->text, &as_code)) continue;
        add_macros(held, notebook, macro->body);
        has_added = true;
    }
    return has_added;
}

// Its tokens no longer show the macros that it was written with, so its text is read again.
static bool add_macros_of_lambda(HeldCode *held, const Notebook *notebook, Tokens lambda) {
    const Token *first = lambda.begin, *last = lambda.end - 1;
    if (!first->source || first->source != last->source || first->offset > last->offset)
        return false;
    Str text = first->source->text;
    size_t end = last->offset;
    while (end < text.len && (text.data[end] == '_' || isalnum((unsigned char)text.data[end])))
        end++;
    Arena arena = {0};
    Tokens written =
        tokens_from_text(arena_str(&arena, str_slice(text, first->offset, end)), &arena);
    bool has_added = add_macros(held, notebook, written);
    arena_free(&arena);
    return has_added;
}

static bool add_functions(HeldCode *held, const Notebook *notebook, Tokens code) {
    bool has_added = false;
    const Token *lambda_ends = code.begin, *captures_end = code.begin;
    for (const Token *at = code.begin; at < code.end; at++) {
        if (at >= lambda_ends && (lambda_ends = lambda_skip(at, code.end)) > at) {
            has_added |= add_macros_of_lambda(held, notebook, (Tokens){at, lambda_ends});
            bool has_inner = tokens_find(token_inside(at), "{") != NULL;
            captures_end = has_inner ? at : token_closer(at);
        }
        PlainValue plain =
            at < captures_end ? captures_find_plain_value(notebook, at) : (PlainValue){0};
        if (plain.type.begin) at = plain.end;
        bool is_member_address =
            at - code.begin >= 3 && token_is(at - 1, "::") && token_is(at - 3, "&");
        if (is_member_address) has_added |= add_root(held, at[-2].text, &as_type);
        if (at < lambda_ends
                ? at->kind == TOKEN_WORD || at->kind == TOKEN_PUNCTUATOR
                : is_member_address || (at->kind == TOKEN_WORD && takes_address(notebook, at)))
            has_added |= add_root(held, at->text, &as_code);
    }
    return has_added;
}

static bool is_function_object(const Item *item) {
    for (const Token *at = item->tokens.begin; item_is_class(item) && at < item->tokens.end; at++)
        if (token_is(at, "operator") && token_is(at + 1, "(")) return true;
    return false;
}

static bool takes_one_pointer(const Token *open) {
    if (!open || !token_is(open, "(")) return false;
    Tokens list = token_inside(open), first = take_list_element(&list);
    return list.begin == list.end &&
           (tokens_find(first, "*") || str_starts(first.begin->text, "cu"));
}

static bool may_be_deleter(const Item *item) {
    if (!item_is_class(item))
        return item->kind == ITEM_FUNCTION && takes_one_pointer(item->declarator.parameters);
    for (const Token *at = item->tokens.begin; at < item->tokens.end; at++)
        if (token_is(at, "operator") && token_is(at + 1, "(") && takes_one_pointer(at + 3))
            return true;
    return false;
}

// A deleter follows the pointer, as in `p.reset(data, release)`.
static bool add_deleters(HeldCode *held, const Notebook *notebook, Tokens code) {
    bool has_added = false;
    for (const Token *at = code.begin + 1; at < code.end; at++) {
        if (!token_is(at - 1, ",") && !(token_is(at - 1, "&") && token_is(at - 2, ","))) continue;
        const Token *end = lambda_skip(at, code.end), *name = NULL;
        if (end > at && takes_one_pointer(token_skip(at)))
            has_added |= add_functions(held, notebook, (Tokens){at, end});
        if (at->kind == TOKEN_WORD) skip_name(at, &name);
        const Items *named = name ? notebook_find(notebook, SIDE_HOST, name->text) : NULL;
        if (!named || !may_be_deleter(named->items[0])) continue;
        if (item_is_class(named->items[0])) {
            has_added |= add_root(held, name->text, &as_type);
            add_root(held, str_from("("), &as_code);
        } else if (takes_address(notebook, name)) {
            has_added |= add_root(held, name->text, &as_code);
        }
    }
    return has_added;
}

void held_code_note(HeldCode *held, const Notebook *notebook, const CodeRanges *code,
                    const Items *reached) {
    bool has_added = held->has_virtuals && add_classes(held, reached);
    for (size_t i = 0; held->has_functions && i < code->len; i++)
        has_added |= add_functions(held, notebook, code->items[i]);
    for (size_t i = 0; held->has_functions && i < reached->len; i++) {
        const Item *item = reached->items[i];
        has_added |= item->age && add_functions(held, notebook, item->tokens);
        if (!is_function_object(item)) continue;
        has_added |= add_root(held, item->name, &as_type);
        add_root(held, str_from("("), &as_code);
    }
    for (size_t i = 0; held->has_deleters && i < code->len; i++)
        has_added |= add_deleters(held, notebook, code->items[i]);
    for (size_t i = 0; held->has_deleters && i < reached->len; i++)
        has_added |= add_deleters(held, notebook, reached->items[i]->tokens);
    vec_each (key, &held->keys)
        has_added |= add_root(held, *key, &as_type);
    for (Str rest = str_from("( < > == <=>"); held->keys.len && rest.len;)
        has_added |= add_root(held, str_cut(&rest, ' '), &as_code);
    for (size_t i = 0; held->has_any && i < reached->len; i++)
        if (reached->items[i]->kind == ITEM_TYPE && !reached->items[i]->is_nameless)
            has_added |= add_root(held, reached->items[i]->name, &as_type);
    if (has_added) record_parts(held, notebook);
}

void held_code_note_words(HeldCode *held, const Notebook *notebook, Tokens declaration, Str name) {
    held->only_read = true;
    for (const Token *at = declaration.begin; at < declaration.end; at++)
        if (at->kind != TOKEN_LITERAL && !str_equal(at->text, name) && !token_is(at, "="))
            add_root(held, at->text, &as_code);
    record_parts(held, notebook);
}

void held_code_copy(HeldCode *held, const Notebook *notebook, const HeldCode *other) {
    bool has_added = false;
    for (size_t i = 0; held != other && i < other->roots.cap; i++)
        if (other->roots.slots[i].value)
            has_added |= add_root(held, other->roots.slots[i].key, other->roots.slots[i].value);
    if (has_added) record_parts(held, notebook);
}

void held_code_forget(HeldCode *held) {
    map_free(&held->roots);
    held->parts.len = held->lambdas.len = 0;
}

void held_code_free(HeldCode *held) {
    map_free(&held->roots);
    vec_free(&held->parts);
    vec_free(&held->lambdas);
    vec_free(&held->bases);
    vec_free(&held->keys);
    arena_free(&held->arena);
}
