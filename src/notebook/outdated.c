#include "notebook/outdated.h"

#include "emit/tokens.h"
#include "emit/variables.h"
#include "notebook/edit.h"
#include "notebook/variables.h"

// Of the declaration after its macros, and of those of the variables in it.
static uint64_t hash_text(const Notebook *notebook, Item *declaration) {
    const Form *form = item_form(declaration, FORM_HOST);
    uint64_t hash = form->hash;
    for (const Token *at = form->tokens.begin; at < form->tokens.end; at++) {
        if (!token_is_unqualified(at) && !token_is_global_name(at)) continue;
        const NotebookVariable *input = notebook_variable(notebook, at->text);
        if (input && !str_equal(at->text, declaration->name)) hash += input->text_hash;
    }
    return hash;
}

// Its `text_hash` is 0 until it is first edited. Another cell that uses the name for a variable of
// its own is no edit, and nor is `int n = n + 1`.
static void hash_changeable(const Notebook *notebook, NotebookVariable *variable,
                            Item *declaration) {
    variable->written_hash = item_form(declaration, FORM_HOST)->hash;
    const NotebookVariable *older = notebook_variable(notebook, variable->name);
    if (!older || !older->written_hash) return;
    const Cell *was = notebook_cell(notebook, older->age),
               *is = notebook_cell(notebook, variable->age);
    bool is_edit = was && was->run != is->run && str_equal(was->id, is->id) &&
                   older->written_hash != variable->written_hash &&
                   !variable_reads_older(declaration, variable->name);
    variable->text_hash = is_edit ? variable->written_hash : older->text_hash;
}

// One that a macro has pasted together, as for a test, means nothing to the user.
static bool has_written_name(const Item *declaration) {
    const Token *name = declaration->declarator.name;
    return !name || !name->source || !(name->from_macro || name->was_argument) ||
           memmem(name->source->text.data, name->source->text.len, name->text.data, name->text.len);
}

void outdated_watch(const Notebook *notebook, NotebookVariable *variable, Item *declaration) {
    if (!str_starts(variable->type, "const ") || str_ends(variable->type, "*") ||
        variable_is_stateless(declaration)) {
        hash_changeable(notebook, variable, declaration);
        return;
    }
    variable->text_hash = hash_text(notebook, declaration);
    variable->is_watched = has_written_name(declaration);
    held_code_note_words(&variable->made_from, notebook, declaration->tokens, declaration->name);
}

void outdated_note(Notebook *notebook, Buf *notes) {
    NoteList list = {0};
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *variable = notebook->variables.slots[i].value;
        if (!variable || variable->state != VARIABLE_LIVE || !variable->is_watched) continue;
        if (variable->text_hash == hash_text(notebook, variable_declaration(notebook, variable)) &&
            !held_code_find_stale(&variable->made_from, notebook).len)
            continue;
        variable->is_watched = false;
        note_list_add(&list, arena_printf(&list.arena, "'%s' of %s", variable->name.data,
                                          variable->cell_name.data));
    }
    if (list.text.len)
        buf_printf(notes,
                   "note: computed from something that has been edited, and not up to date until "
                   "its cell runs again: %s\n",
                   list.text.data);
    note_list_free(&list);
}
