//     int handler() { return 1; }
//     events::subscribe(handler);      the library is given `handler`
//     int handler() { return 2; }
//     events::fire();                  a note: it may still call the older one
//
// Code that gives the same functions again, as `integrate(f, 0, 1)` does each time, gets no note.
#include "engine/callbacks.h"

#include "notebook/running.h"
#include "notebook/variables.h"
#include "source/brackets.h"

// Their algorithms keep nothing, and a library's headers use their names too.
static bool is_standard(const Token *name) {
    while (token_is(name - 1, "::") && name[-2].kind == TOKEN_WORD)
        name -= 2;
    return token_among(name, "std thrust cub cuda cudacell qsort bsearch if for while switch "
                             "return sizeof decltype static_cast");
}

// The system's functions that keep a callback, and those that call it later.
#define SYSTEM_KEEPERS "signal sigaction cudaLaunchHostFunc cudaGraphAddHostNode"
#define SYSTEM_CALLERS "raise kill alarm cudaGraphLaunch"

static bool is_extern(const Plan *plan, const Token *name) {
    if (notebook_variable(plan->job->notebook, name->text) ||
        map_get(&plan->job->declared, name->text))
        return false;
    const Items *items = notebook_find(plan->job->notebook, SIDE_HOST, name->text);
    if (items) return vec_last(items)->is_forward && vec_last(items)->kind == ITEM_GLOBAL;
    vec_each (include, &plan->unit.includes)
        if (include->library && map_get(&include->library->externs, name->text)) return true;
    return false;
}

static bool is_of_a_library(const Plan *plan, const Token *name) {
    const Items *items = notebook_find(plan->job->notebook, SIDE_HOST, name->text);
    // What is only declared must come from a compiled library.
    if (items)
        return vec_last(items)->is_forward &&
               (vec_last(items)->kind == ITEM_FUNCTION || is_extern(plan, name));
    // Outside a capture, a host function runs once.
    if (token_is(name, "cudaLaunchHostFunc")) return unit_mentions(&plan->unit, "Capture");
    if (token_among(name, SYSTEM_KEEPERS " " SYSTEM_CALLERS)) return !token_among(name - 1, ". ->");
    vec_each (include, &plan->unit.includes)
        if (include->library && map_get(&include->library->words, name->text))
            return !is_standard(name);
    return false;
}

// An argument may be a local, as in `{ Ops ops{handler}; set(&ops); }`.
static void add_locals(Tokens before, Tokens arguments, CodeRanges *given) {
    for (const Token *word = arguments.begin; word < arguments.end; word++) {
        if (word->kind != TOKEN_WORD || !token_among(word - 1, "( , &") ||
            !token_among(word + 1, ") ,"))
            continue;
        for (const Token *at = before.begin; at < before.end; at++)
            if (str_equal(at->text, word->text) && token_among(at + 1, "= { . -> ["))
                vec_push(given,
                         (Tokens){at + 1, tokens_find_outside((Tokens){at, before.end}, "; }")});
    }
}

// Adds the arguments of each call of a library, and the value that is assigned to its variables.
static void find_given(const Plan *plan, Tokens code, CodeRanges *given) {
    for (const Token *at = code.begin; at + 1 < code.end; at++) {
        if (at->kind != TOKEN_WORD || !token_among(at + 1, "( =") || !is_of_a_library(plan, at))
            continue;
        bool is_call = token_is(at + 1, "(");
        if (!is_call && !token_among(at - 1, ":: . ->") && !is_extern(plan, at)) continue;
        const Token *end =
            is_call ? token_closer(at + 1) : tokens_find_outside((Tokens){at, code.end}, "; }");
        Tokens value = {at + 2, end < code.end ? end : code.end};
        vec_push(given, value);
        add_locals((Tokens){code.begin, at}, value, given);
    }
}

// A library can call only the virtual functions of a base class that its header has.
static void add_bases(HeldCode *held, const Plan *plan, const Item *class_, Items *classes) {
    if (class_->kind != ITEM_TYPE || !specifiers_define_class(&class_->specifiers)) return;
    const Specifiers *head = &class_->specifiers;
    const Token *at = tokens_find((Tokens){head->class_key, head->class_body}, ":");
    if (!at || !tokens_find(class_->tokens, "virtual override final")) return;
    vec_push(classes, (Item *)class_);
    for (; at < head->class_body; at++) {
        if (at->kind != TOKEN_WORD || token_among(at, "public private protected virtual")) continue;
        const Items *named = notebook_find(plan->job->notebook, SIDE_HOST, at->text);
        if (named ? (*named->items)->tokens.begin->source->is_file : is_of_a_library(plan, at))
            vec_push(&held->bases, arena_str(&held->arena, at->text));
    }
}

// False if the step calls no library.
static bool add_step(HeldCode *held, const Plan *plan, Item *step) {
    const Notebook *notebook = plan->job->notebook;
    Running running;
    running_find(&running, notebook, step);
    CodeRanges given = {0};
    vec_each (code, &running.code)
        find_given(plan, *code, &given);
    vec_each (item, &running.reach.items)
        if ((*item)->kind == ITEM_FUNCTION && !(*item)->is_forward)
            find_given(plan, (*item)->tokens, &given);
    bool calls_library = given.len > 0;
    for (size_t i = 0; i < running.touched.len; i++) {
        const NotebookVariable *variable = running.touched.items[i];
        bool is_given = false;
        vec_each (code, &given)
            is_given |= tokens_find(*code, variable->name.data) != NULL;
        if (!is_given) continue;
        held_code_copy(held, notebook, &variable->held);
        Item *declaration = variable_declaration(notebook, variable);
        if (declaration) vec_push(&given, declaration->tokens);
    }
    bool has_arguments = false;
    vec_each (code, &given)
        has_arguments |= code->begin < code->end;
    Items classes = {0};
    vec_each (item, &running.reach.items)
        if (has_arguments) add_bases(held, plan, *item, &classes);
    held_code_note(held, notebook, &given, &classes);
    vec_free(&classes);
    vec_free(&given);
    running_free(&running);
    return calls_library;
}

static bool is_given_again(const HeldCode *old, const HeldCode *given, const Notebook *notebook) {
    for (size_t i = 0; i < old->roots.cap; i++) {
        const MapSlot *root = &old->roots.slots[i];
        if (root->value && notebook_find(notebook, SIDE_HOST, root->key) &&
            !map_get(&given->roots, root->key))
            return false;
    }
    return true;
}

static void callback_free(Callback *callback) {
    held_code_free(&callback->code);
    free(callback->cell);
}

static void drop_outdated(Callbacks *list, const HeldCode *given, const Notebook *notebook,
                          Buf *notes) {
    size_t kept = 0;
    vec_each (old, list) {
        bool is_replaced = is_given_again(&old->code, given, notebook);
        Str stale = is_replaced ? (Str){0} : held_code_find_stale(&old->code, notebook);
        if (stale.len) {
            buf_printf(notes, "note: a library was given a function in %s, so ", old->cell);
            held_code_describe_stale(notes, stale);
            buf_puts(notes, "; if it keeps that function, give it again\n");
        }
        if (is_replaced || stale.len)
            callback_free(old);
        else
            list->items[kept++] = *old;
    }
    list->len = kept;
}

static bool has_library(const Plan *plan) {
    for (Str rest = str_from(SYSTEM_KEEPERS " " SYSTEM_CALLERS); rest.len;)
        if (map_get(&plan->unit.words, str_cut(&rest, ' '))) return true;
    vec_each (include, &plan->unit.includes)
        if (include->library) return true;
    vec_each (item, &plan->reach.items)
        if ((*item)->kind == ITEM_FUNCTION && (*item)->is_forward) return true;
    return false;
}

void callbacks_update(Callbacks *list, const Plan *plan, Buf *notes) {
    if (!has_library(plan)) return;
    const Cell *cell = plan->job->code;
    HeldCode given = {.has_functions = true, .has_virtuals = true};
    bool calls_library = false;
    // engine/registrations.h looks after what a static's initialiser gives.
    vec_each (item, &cell->sides[SIDE_HOST]->items)
        if ((*item)->kind == ITEM_STATEMENT ||
            ((*item)->kind == ITEM_VARIABLE &&
             !tokens_find((*item)->specifiers.specifiers, "static")))
            calls_library |= add_step(&given, plan, *item);
    if (calls_library) drop_outdated(list, &given, plan->job->notebook, notes);
    if (given.parts.len)
        vec_push(list, (Callback){given, alloc_string(cell->span.source->name)});
    else
        held_code_free(&given);
}

void callbacks_free(Callbacks *list) {
    vec_each (callback, list)
        callback_free(callback);
    vec_free(list);
}
