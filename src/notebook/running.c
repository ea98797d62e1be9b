#include "notebook/running.h"

#include "notebook/variables.h"

static void add_code(Running *running, Item *item) {
    vec_push(&running->code, item->tokens);
    vec_each (word, &item_form(item, FORM_HOST)->uses)
        reach_add_definitions(&running->reach, *word);
}

static void touch(Running *running, NotebookVariable *variable) {
    if (!variable || variable->state != VARIABLE_LIVE) return;
    vec_each (known, &running->touched)
        if (*known == variable) return;
    vec_push(&running->touched, variable);
}

// `p->callback = f` gives f to the variable that p points to.
static void touch_through(Running *running, const Notebook *notebook,
                          const NotebookVariable *pointer) {
    if (!pointer->points_into.len || (!str_ends(pointer->type, "*") && pointer->size)) return;
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *variable = notebook->variables.slots[i].value;
        bool is_reference = !pointer->size;
        if (!variable ||
            !(is_reference ? held_code_is_possible(&variable->held) : variable->held.has_functions))
            continue;
        vec_each (generation, &pointer->points_into)
            if (*generation == variable->generation) touch(running, variable);
    }
}

// A variable brings the members of its class, or the body of its lambda.
static bool add_touched(Running *running, const Notebook *notebook) {
    size_t known = running->touched.len;
    const Map *words = &running->reach.words;
    for (size_t i = 0; i < words->cap; i++)
        if (words->slots[i].value)
            touch(running, map_get(&notebook->variables, words->slots[i].key));
    for (size_t i = known; i < running->touched.len; i++)
        touch_through(running, notebook, running->touched.items[i]);
    for (size_t i = known; i < running->touched.len; i++) {
        const NotebookVariable *variable = running->touched.items[i];
        Item *declaration =
            variable->has_spelling ? NULL : variable_declaration(notebook, variable);
        if (declaration) add_code(running, declaration);
        // Another object's own classes are no news to this one.
        if (!variable->held.has_virtuals) reach_add_text(&running->reach, variable->type);
    }
    return running->touched.len > known;
}

void running_find(Running *running, const Notebook *notebook, Item *step) {
    *running = (Running){.reach = {.notebook = notebook, .form = FORM_HOST, .skips_unnamed = true}};
    add_code(running, step);
    do
        reach_close(&running->reach);
    while (add_touched(running, notebook));
}

void running_free(Running *running) {
    reach_free(&running->reach);
    vec_free(&running->code);
    vec_free(&running->touched);
}
