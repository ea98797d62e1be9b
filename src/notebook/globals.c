// Many functions have an `n` or an `i` of their own. So a definition counts only if nothing that it
// can see, other than the variable, even looks like a declaration of the name.
#include "notebook/globals.h"

#include "emit/lambdas.h"
#include "emit/tokens.h"
#include "notebook/variables.h"
#include "source/macro_uses.h"

static const char uncopyable[] =
    "atomic atomic_int atomic_uint atomic_long atomic_size_t atomic_bool atomic_flag mutex "
    "recursive_mutex shared_mutex timed_mutex condition_variable condition_variable_any once_flag "
    "barrier latch counting_semaphore binary_semaphore thread jthread promise future packaged_task "
    "unique_ptr ofstream ifstream fstream ostringstream istringstream stringstream random_device";

static bool declarators_have(Tokens rest, Str name) {
    Specifiers specifiers = specifiers_parse(rest, (Context){0});
    if (!specifiers.has_type) return false;
    bool has_it = specifiers.class_body && token_is(specifiers.class_key, "enum") &&
                  tokens_have(token_inside(specifiers.class_body), name);
    Declarators declarators = {0};
    declarators_parse(&specifiers, rest.end, (Context){0}, &declarators);
    vec_each (declarator, &declarators)
        has_it |= tokens_have(declarator->full_name, name);
    vec_free(&declarators);
    return has_it;
}

static bool may_declare(Tokens code, Str name) {
    if (!tokens_have(code, name)) return false;
    for (const Token *at = code.begin; at < code.end; at++) {
        // As a lambda's `[n = 1]` does.
        if (str_equal(at->text, name) &&
            (token_follows_type(at) || token_among(at - 1, "...") ||
             (token_among(at - 1 - token_is(at - 1, "&"), "[ ,") && token_is(at + 1, "="))))
            return true;
        if (token_is(at, "using") &&
            tokens_have((Tokens){at, tokens_find_outside((Tokens){at, code.end}, "; =")}, name))
            return true;
        bool may_begin = token_among(at - 1, "{ } ; ( :") || at[-1].kind == TOKEN_PRAGMA ||
                         token_opens_template(at - 1);
        if (!may_begin || at->kind != TOKEN_WORD) continue;
        Tokens rest = {at, code.end};
        if (at[-1].partner) rest.end = token_closer(at - 1);
        if (declarators_have(rest, name)) return true;
        // Each parameter has a type of its own.
        while (token_among(at - 1, "( <") && rest.begin < rest.end)
            if (declarators_have(take_list_element(&rest), name)) return true;
    }
    return false;
}

// A system header's macro may take a bare name for a member's, as offsetof does.
static bool may_be_macros_word(const Notebook *notebook, Tokens code, const Token *word) {
    if (!token_among(word - 1, "( ,") || !token_among(word + 1, ", ) . [")) return false;
    const Token *open = word - 1;
    while (open > code.begin && !(token_among(open, "( [ {") && token_closer(open) > word))
        open--;
    if (!token_is(open, "(")) return false;
    return token_among(open - 1, "offsetof __builtin_offsetof") ||
           (macro_uses_has_style(open - 1) && !notebook_find(notebook, SIDE_HOST, open[-1].text) &&
            !notebook_variable(notebook, open[-1].text));
}

static bool names_as_object(const Notebook *notebook, Tokens code, Str name) {
    if (!tokens_have(code, name)) return false;
    for (const Token *at = code.begin; (at = skip_attributes(at)) < code.end; at++) {
        bool names_asm_operand =
            token_is(at - 1, "[") && token_is(at + 1, "]") && at[2].kind == TOKEN_LITERAL;
        if (str_equal(at->text, name) && (token_is_unqualified(at) || token_is_global_name(at)) &&
            !token_among(at + 1, "( ::") && !token_opens_template(at + 1) && !names_asm_operand &&
            !may_be_macros_word(notebook, code, at))
            return true;
    }
    return false;
}

static Items list_definitions(const Notebook *notebook) {
    const Map *names = &notebook->definitions[SIDE_HOST].by_name;
    Items all = {0};
    for (size_t i = 0; i < names->cap; i++) {
        const Items *items = names->slots[i].value;
        for (size_t k = 0; items && k < items->len; k++)
            if (items->items[k]->is_nameless ||
                str_equal(items->items[k]->name, names->slots[i].key))
                vec_push(&all, items->items[k]);
    }
    return all;
}

// What follows the : in the head of the class that `key` begins, or nothing.
static Tokens bases_of(const Token *key, const Token *end) {
    if (!token_among(key, "struct class") || token_is(key - 1, "enum")) return (Tokens){0};
    const Token *last = NULL, *colon = skip_name(skip_attributes(key + 1), &last);
    colon += token_is(colon, "final");
    if (!token_is(colon, ":")) return (Tokens){0};
    return (Tokens){colon + 1, tokens_find_outside((Tokens){colon, end}, "{")};
}

static bool may_inherit(const Notebook *notebook, Tokens code, Str name, unsigned depth);

// Yes for a header's class, whose members are not known.
static bool may_have_member(const Notebook *notebook, Str class_, Str name, unsigned depth) {
    enum { DEEPEST = 8 };
    static const char without_data[] = "exception runtime_error logic_error invalid_argument "
                                       "out_of_range enable_shared_from_this vector";
    const Items *items = definitions_find(&notebook->definitions[SIDE_HOST], class_);
    if (!items) return !str_among(class_, without_data);
    bool is_defined = false;
    vec_each (each, items) {
        const Item *type = *each;
        if (type->kind != ITEM_TYPE || type->is_forward) continue;
        if (depth > DEEPEST || !type->specifiers.class_body || may_declare(type->tokens, name) ||
            may_inherit(notebook, type->tokens, name, depth + 1))
            return true;
        is_defined = true;
    }
    return !is_defined;
}

// Whether any class in the code may have the name from a base.
static bool may_inherit(const Notebook *notebook, Tokens code, Str name, unsigned depth) {
    for (const Token *at = code.begin; at < code.end; at++) {
        for (Tokens bases = bases_of(at, code.end); bases.begin < bases.end;) {
            const Token *first = take_list_element(&bases).begin, *base = NULL;
            while (token_among(first, "public protected private virtual"))
                first++;
            skip_name(first, &base);
            if (!base || may_have_member(notebook, base->text, name, depth)) return true;
        }
    }
    return false;
}

// A class's body does not show the members of its bases, and those defined outside it show none.
static bool may_mean_member(const Notebook *notebook, const Item *item, Str name) {
    return item_is_of_library(item) || may_inherit(notebook, item->tokens, name, 0) ||
           (item->is_member && may_have_member(notebook, item->name, name, 0));
}

static bool may_mean_namespaces(const Notebook *notebook, Str name) {
    const Items *items = definitions_find(&notebook->definitions[SIDE_HOST], name);
    for (size_t i = 0; items && i < items->len; i++)
        if (item_is_scoped(items->items[i])) return true;
    return false;
}

static bool is_global(const Notebook *notebook, const Items *definitions, Str name) {
    if (may_mean_namespaces(notebook, name)) return false;
    vec_each (each, definitions) {
        const Item *item = *each;
        if (item->kind == ITEM_GLOBAL && str_equal(item->name, name) && item->is_forward)
            return true;
        bool runs_on_host = !item_specifies(item, SPECIFIES_DEVICE_STORAGE | SPECIFIES_GLOBAL) ||
                            item_specifies(item, SPECIFIES_HOST);
        if (runs_on_host && !str_equal(item->name, name) && item->kind != ITEM_DIRECTIVE &&
            !item_is_enum(item) && names_as_object(notebook, item->tokens, name) &&
            !may_declare(item->tokens, name) && !may_mean_member(notebook, item, name))
            return true;
    }
    return false;
}

static bool cannot_be_copied(const Notebook *notebook, const Specifiers *specifiers,
                             const Declarator *declarator, unsigned depth);

static bool class_cannot_be_copied(const Notebook *notebook, const Item *type, unsigned depth) {
    if (!specifiers_define_class(&type->specifiers)) return false;
    bool has_such_member = false;
    for (Tokens rest = token_inside(type->specifiers.class_body); rest.begin < rest.end;) {
        ClassMember member = class_member_parse(rest);
        const Declarator *declarator = &member.declarator;
        rest.begin = member.tokens.end;
        if (!declarator->name) continue;
        if (member.is_function && str_equal(declarator->name->text, type->name) &&
            tokens_have(token_inside(declarator->parameters), type->name) &&
            tokens_find(token_inside(declarator->parameters), "&"))
            return declarator->initializer && token_is(declarator->initializer + 1, "delete");
        has_such_member |=
            !member.is_function && !declarator->is_indirect &&
            !(member.specifiers.specifies & (SPECIFIES_STATIC | SPECIFIES_TYPEDEF)) &&
            !token_among(member.tokens.begin, "using friend") &&
            cannot_be_copied(notebook, &member.specifiers, declarator, depth + 1);
    }
    return has_such_member;
}

// False where the text leaves any doubt.
static bool cannot_be_copied(const Notebook *notebook, const Specifiers *specifiers,
                             const Declarator *declarator, unsigned depth) {
    enum { DEEPEST = 4 };
    const Token *type = specifiers->type_name;
    if (depth > DEEPEST || tokens_find((Tokens){declarator->tokens.begin, declarator->name}, "*"))
        return false;
    if ((specifiers->specifies & SPECIFIES_AUTO) && declarator->initializer) {
        const Token *called = NULL, *after = skip_name(declarator->initializer + 1, &called);
        return called && token_is(called, "make_unique") &&
               token_skip(after) == declarator->tokens.end;
    }
    if (!type) return false;
    const Items *own = token_is(type - 1, "::") && token_is(type - 2, "std")
                           ? NULL
                           : notebook_find(notebook, SIDE_HOST, type->text);
    if (own) return class_cannot_be_copied(notebook, own->items[0], depth);
    if (token_is(type - 1, "::") && !token_is(type - 2, "std")) return false;
    if (!token_among(type, "vector array deque list") || !token_opens_template(type + 1))
        return token_among(type, uncopyable);
    Tokens arguments = token_inside(type + 1), element = take_list_element(&arguments);
    Specifiers inner = specifiers_parse(element, (Context){.is_parameter = true});
    return inner.specifiers.end == element.end &&
           cannot_be_copied(notebook, &inner, &(Declarator){0}, depth + 1);
}

void globals_find(const Notebook *notebook, Tokens code, const Map *upcoming, Map *globals) {
    Strs words = {0};
    for (const Token *at = code.begin; at < code.end; at++)
        if (token_is(at, "[") && token_is(at + 1, "="))
            form_collect_uses(&words, (Tokens){at, lambda_skip(at, code.end)}, NULL);
    Items definitions = words.len ? list_definitions(notebook) : (Items){0};
    vec_each (word, &words) {
        const NotebookVariable *variable = notebook_variable(notebook, *word);
        const Item *declaration = map_get(upcoming, *word);
        if (!declaration && variable) declaration = variable_declaration(notebook, variable);
        if (declaration && !map_get(globals, *word) &&
            (cannot_be_copied(notebook, &declaration->specifiers, &declaration->declarator, 0) ||
             is_global(notebook, &definitions, *word)))
            map_put(globals, *word, globals);
    }
    vec_free(&definitions);
    vec_free(&words);
}

static bool copies_by_default(const Notebook *notebook, const NotebookVariable *lambda,
                              const NotebookVariable *input) {
    const Item *declaration = variable_declaration(notebook, lambda),
               *copied = variable_declaration(notebook, input);
    const Token *value = declaration ? declaration->declarator.initializer : NULL;
    return value && copied && !lambda->is_made_anew && !map_get(&lambda->globals, input->name) &&
           token_is(value + 1, "[") && token_is(value + 2, "=") &&
           !tokens_have(token_inside(value + 1), input->name) &&
           !tokens_find(copied->specifiers.specifiers, "static inline");
}

static void note_copies_of(Notebook *notebook, const NotebookVariable *input, Items *users) {
    if (!is_global(notebook, users, input->name)) return;
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *lambda = notebook->variables.slots[i].value;
        for (size_t k = 0; lambda && lambda->state == VARIABLE_LIVE && k < lambda->inputs.len; k++)
            if (lambda->inputs.items[k] == input && !lambda->is_copy_noted &&
                copies_by_default(notebook, lambda, input)) {
                lambda->is_copy_noted = true;
                buf_printf(&notebook->late_notes,
                           "note: '%s' holds a copy of '%s', which only now is a global; run %s "
                           "again if it should use the variable\n",
                           lambda->name.data, input->name.data, lambda->cell_name.data);
            }
    }
}

static bool is_declared_in(const Cell *cell, Str name) {
    vec_each (item, &cell->sides[SIDE_HOST]->items)
        if ((*item)->kind == ITEM_VARIABLE && str_equal((*item)->name, name)) return true;
    return false;
}

void globals_note_copies(Notebook *notebook, const Cell *cell) {
    vec_each (item, &cell->sides[SIDE_HOST]->items) {
        if ((*item)->kind != ITEM_FUNCTION && (*item)->kind != ITEM_TYPE) continue;
        vec_each (word, &item_form(*item, FORM_HOST)->uses) {
            const NotebookVariable *variable = notebook_variable(notebook, *word);
            // Only the input of another variable has more references.
            if (variable && variable->references > 1 && !is_declared_in(cell, *word))
                note_copies_of(notebook, variable, &(Items){item, 1, 1});
        }
    }
}
