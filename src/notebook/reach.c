// Words are matched without regard to scope or overloading, so it may reach more than is needed.
// What code uses without naming it, such as an operator, is reached through the types that it is
// for.
#include "notebook/reach.h"

#include "emit/names.h"
#include "notebook/unnamed.h"

static Str identity(const Item *const *item) {
    return (Str){(const char *)item, sizeof *item};
}

static bool has_item(const Reach *reach, const Item *item) {
    return map_get(&reach->seen, identity(&item)) != NULL;
}

void reach_add_item(Reach *reach, Item *item) {
    if (has_item(reach, item)) return;
    map_put(&reach->seen, identity(arena_copy(&reach->arena, (void *)&item, sizeof item)), item);
    vec_push(&reach->items, item);
}

static void add_found(Reach *reach, Str name, bool only_in_namespaces) {
    const Items *items = notebook_find(reach->notebook, reach->side, name);
    for (size_t i = 0; items && i < items->len; i++)
        if ((!only_in_namespaces || item_is_scoped(items->items[i])) &&
            (!reach->admits || reach->admits(reach->context, items->items[i])))
            reach_add_item(reach, items->items[i]);
}

// A program's function joins the notebook's overloads, unless it has the same parameters.
static void add_imported_overloads(Reach *reach, Str name) {
    const Items *own = notebook_find(reach->notebook, reach->side, name),
                *older = notebook_find(reach->notebook->imports, reach->side, name);
    if (!own || !older || own == older || own->items[0]->kind != ITEM_FUNCTION) return;
    vec_each (item, older) {
        bool is_replaced = (*item)->kind != ITEM_FUNCTION || item_is_kernel(*item);
        vec_each (newer, own)
            is_replaced |= str_equal((*newer)->key, (*item)->key);
        if (!is_replaced) reach_add_item(reach, *item);
    }
}

// As in `struct point point;`, a variable hides only the name of a class.
static void add_hidden_class(Reach *reach, Str name) {
    const Items *items = definitions_find(&reach->notebook->definitions[reach->side], name);
    if (!items || !items->items[0]->specifiers.class_name || items->items[0]->kind != ITEM_TYPE ||
        !str_equal(items->items[0]->specifiers.class_name->text, name) ||
        item_specifies(items->items[0], SPECIFIES_TEMPLATE | SPECIFIES_TYPEDEF))
        return;
    vec_each (item, items)
        if (!reach->admits || reach->admits(reach->context, *item)) reach_add_item(reach, *item);
}

void reach_add_definitions_beside(Reach *reach, Str name, bool is_hidden) {
    if (str_among(name, NAMELESS_ITEMS " " DIRECTIVE_ITEMS)) return;
    map_put(&reach->words, name, reach);
    is_hidden |= notebook_variable(reach->notebook, name) != NULL;
    add_found(reach, name, is_hidden);
    if (is_hidden) add_hidden_class(reach, name);
    if (reach->notebook->imports && !reach->admits) add_imported_overloads(reach, name);
}

void reach_add_definitions(Reach *reach, Str name) {
    reach_add_definitions_beside(reach, name, false);
}

static void add_name(Reach *reach, Str name) {
    Item *variable = reach->variable_item ? reach->variable_item(reach, name) : NULL;
    if (variable) reach_add_item(reach, variable);
    reach_add_definitions_beside(reach, name, reach->hidden && map_get(reach->hidden, name));
}

void reach_add_text(Reach *reach, Str text) {
    Strs words = {0};
    form_collect_uses(&words, tokens_from_text(arena_str(&reach->arena, text), &reach->arena),
                      NULL);
    vec_each (word, &words)
        if (!str_is(*word, "cudacell")) reach_add_definitions(reach, names_without_prefix(*word));
    vec_free(&words);
}

static bool has_class(const void *context, Str name) {
    const Reach *reach = context;
    return has_item(reach, notebook_find(reach->notebook, reach->side, name)->items[0]);
}

static UnnamedFit fit_of(const Reach *reach, const Item *item) {
    return unnamed_fit(item, &(TypesInUse){reach->notebook, reach->side, has_class, reach, false});
}

// An operator is needed when one of the types that it is for is, or when it is for none.
static void add_unnamed(Reach *reach, const char *filed_under) {
    for (const Notebook *notebook = reach->notebook; notebook; notebook = notebook->imports) {
        const Items *items =
            definitions_find(&notebook->definitions[reach->side], str_from(filed_under));
        for (size_t i = 0; items && i < items->len; i++)
            if (!has_item(reach, items->items[i]) &&
                fit_of(reach, items->items[i]) != FOR_NO_TYPE_MET)
                reach_add_item(reach, items->items[i]);
    }
}

// Such as `swap(int2 &, int2 &)`. Code may have a value of the type without spelling its name, so
// on the host, where that costs little, a function for a library's type is taken unless it has
// kernels.
static bool is_for_library_type(const Reach *reach, const Item *function) {
    for (Tokens list = token_inside(function->declarator.parameters); list.begin < list.end;) {
        const Token *type =
            specifiers_parse(take_list_element(&list), (Context){.is_parameter = true}).type_name;
        if (!type || token_is(type - 1, "::") ||
            notebook_find(reach->notebook, reach->side, type->text) ||
            tokens_have(function->specifiers.templates, type->text) ||
            (token_is_system_scalar(type) && str_ends(type->text, "_t") &&
             !str_starts(type->text, "cuda")))
            continue;
        if (map_get(&reach->words, type->text)) return true;
        if (reach->form == FORM_HOST && !item_has_device_code(function) &&
            !tokens_find(function->tokens, "<<<"))
            return true;
    }
    return false;
}

static void add_hook(Reach *reach, Str name) {
    const Items *items = notebook_find(reach->notebook, reach->side, name);
    for (size_t i = 0; items && i < items->len; i++) {
        Item *item = items->items[i];
        bool is_plain_function = item->kind == ITEM_FUNCTION && !item_is_kernel(item);
        if (!is_plain_function) continue;
        UnnamedFit fit = fit_of(reach, item);
        if (fit >= FOR_SOME_TYPES_MET ||
            (fit == FOR_ANY_TYPES && is_for_library_type(reach, item))) {
            reach_add_item(reach, item);
            map_put(&reach->hooks, item->name, item);
        }
    }
}

// A build learns from the host's object file what that lacks (engine/library_needs.c). For device
// code, and where nothing is built, a library is taken to use all that it declares.
static void add_declared(Reach *reach, const Library *library, const Items *items) {
    vec_each (each, items) {
        Item *item = *each;
        bool is_on_device = item->kind == ITEM_DEVICE_VARIABLE ||
                            (item->kind == ITEM_FUNCTION && item_specifies(item, SPECIFIES_DEVICE));
        if (item->is_member || item->kind == ITEM_TYPE || !item->declarator.name ||
            !(reach->serves_libraries || (is_on_device && reach->form != FORM_HOST)))
            continue;
        if (item_is_of_library(item) ||
            map_get(item->kind == ITEM_FUNCTION ? &library->prototypes : &library->externs,
                    item->name))
            reach_add_item(reach, item);
    }
}

// A library may call any function whose name it has, as nlohmann/json calls from_json.
static void add_library_hooks(Reach *reach, const Library *library) {
    for (const Notebook *notebook = reach->notebook; notebook; notebook = notebook->imports) {
        const Map *names = &notebook->definitions[reach->side].by_name;
        for (size_t i = 0; i < names->cap; i++) {
            Str name = names->slots[i].key;
            if (!names->slots[i].value || !map_get(&library->words, name)) continue;
            add_hook(reach, name);
            add_declared(reach, library, names->slots[i].value);
        }
    }
}

static void add_hooks(Reach *reach) {
    for (Str rest = str_from(REACH_HOOKS); rest.len;)
        add_hook(reach, str_cut(&rest, ' '));
    Includes includes = notebook_includes(reach->notebook, reach->side);
    vec_each (include, &includes)
        if (include->library) add_library_hooks(reach, include->library);
    vec_free(&includes);
}

static void add_used_operators(Reach *reach, const Token *space) {
    const Items *operators =
        space ? notebook_find(reach->notebook, reach->side, str_from(NAMELESS_ITEMS)) : NULL;
    for (size_t i = 0; operators && i < operators->len; i++)
        if (item_is_in_namespace(operators->items[i], space))
            reach_add_item(reach, operators->items[i]);
}

void reach_close(Reach *reach) {
    do {
        for (; reach->followed < reach->items.len; reach->followed++) {
            Item *item = reach->items.items[reach->followed];
            add_used_operators(reach, item_operator_source(item));
            bool stands_for_variable = item->age == 0;
            vec_each (word, &item_form(item, reach->form)->uses) {
                bool is_own_class =
                    (item->kind == ITEM_TYPE || item->is_member) && str_equal(*word, item->name);
                if (is_own_class)
                    reach_add_definitions_beside(reach, *word,
                                                 reach->hidden && map_get(reach->hidden, *word));
                else if (!stands_for_variable)
                    add_name(reach, *word);
                else if (!str_is(*word, "cudacell"))
                    reach_add_definitions(reach, *word);
            }
        }
        if (reach->skips_unnamed) return;
        add_unnamed(reach, NAMELESS_ITEMS);
        add_unnamed(reach, DIRECTIVE_ITEMS);
        add_hooks(reach);
    } while (reach->followed < reach->items.len);
}

// A directive such as `using namespace std` decides nothing among the notebook's own definitions.
static bool has_say(const Reach *reach, const Item *item) {
    if (item->kind != ITEM_DIRECTIVE) return true;
    vec_each (other, &reach->items)
        if (item->tokens.end - item->tokens.begin > 2 &&
            item_is_in_namespace(*other, item->tokens.end - 2))
            return true;
    return false;
}

// The short path tells which namespaces are inline.
static uint64_t hash_scope(const Scope *scope, uint64_t hash) {
    return scope && scope->path.len ? str_hash(scope->path, str_hash(scope->short_path, hash))
                                    : str_hash(str_from(""), hash);
}

uint64_t reach_hash(Reach *reach) {
    reach_close(reach);
    uint64_t sum = 0; // so that the order of discovery does not count
    vec_each (item, &reach->items) {
        const Form *form = item_form(*item, reach->form);
        if (form->tokens.begin < form->tokens.end && has_say(reach, *item))
            sum += hash_scope((*item)->scope, form->hash);
    }
    return sum;
}

void reach_free(Reach *reach) {
    vec_free(&reach->items);
    map_free(&reach->seen);
    map_free(&reach->words);
    map_free(&reach->hooks);
    arena_free(&reach->arena);
}
