#include "notebook/holders.h"

#include "emit/tokens.h"
#include "notebook/running.h"

// What follows the name in `p = q` or `all.push_back(q)`, or nothing for a plain read or call.
static Tokens stored_by(const Token *name, const Token *end) {
    const Token *at = name + 1;
    while (at < end && (token_among(at, "[ . ->") || token_among(at - 1, ". ->")))
        at = token_skip(at);
    if (token_is(at, "(") && token_among(at - 2, ". ->")) return token_inside(at);
    Tokens value = {at, at};
    while (token_is(at, "=") && value.end < end && !token_among(value.end, "; , ) ] }"))
        value.end = token_skip(value.end);
    return value;
}

static void copy_from_mentioned(const Notebook *notebook, NotebookVariable *holder, Tokens code) {
    for (const Token *at = code.begin; at < code.end; at++) {
        const NotebookVariable *other =
            token_is_unqualified(at) ? notebook_variable(notebook, at->text) : NULL;
        if (other && other->state == VARIABLE_LIVE)
            held_code_copy(&holder->held, notebook, &other->held);
    }
}

// False if the step only calls it, as in `f(1)` or `table[i](1)`.
static bool note_mentions(const Notebook *notebook, NotebookVariable *holder, Tokens step) {
    size_t mentions = 0, calls = 0;
    for (const Token *at = step.begin; at < step.end; at++) {
        if (!token_is_unqualified(at) || !str_equal(at->text, holder->name)) continue;
        const Token *after = at + 1;
        while (token_is(after, "["))
            after = token_skip(after);
        mentions++;
        calls += token_is(after, "(");
    }
    if (mentions == 1 && str_equal(step.begin->text, holder->name) && token_is(step.begin + 1, "="))
        held_code_forget(&holder->held);
    for (const Token *at = step.begin; at < step.end; at++)
        if (token_is_unqualified(at) && str_equal(at->text, holder->name))
            copy_from_mentioned(notebook, holder, stored_by(at, step.end));
    if (mentions && tokens_find(step, "swap exchange back_inserter"))
        copy_from_mentioned(notebook, holder, step);
    return !mentions || calls < mentions;
}

static void note_running(const Notebook *notebook, NotebookVariable *holder,
                         const Running *running) {
    Reach own = {.notebook = notebook, .form = FORM_HOST, .skips_unnamed = true};
    reach_add_text(&own, holder->type);
    vec_each (item, &running->reach.items)
        reach_add_item(&own, *item);
    reach_close(&own);
    held_code_note(&holder->held, notebook, &running->code, &own.items);
    reach_free(&own);
}

void holders_note_step(const Notebook *notebook, Item *step, NotebookVariable *declared) {
    if (declared && !held_code_is_possible(&declared->held)) declared = NULL;
    if (!declared && !notebook->has_had_holders) return;
    Running running;
    running_find(&running, notebook, step);
    vec_each (each, &running.touched) {
        NotebookVariable *holder = *each;
        if (held_code_is_possible(&holder->held) && note_mentions(notebook, holder, step->tokens))
            note_running(notebook, holder, &running);
    }
    if (declared) {
        copy_from_mentioned(notebook, declared,
                            (Tokens){step->declarator.full_name.end, step->tokens.end});
        note_running(notebook, declared, &running);
    }
    running_free(&running);
}
