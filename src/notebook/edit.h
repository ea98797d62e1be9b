// Running an edited cell withdraws what it held that acts without being named: macros, #undef,
// `using`, pragmas, specialisations, deduction guides and operators. Its functions, types and
// variables stay.
//
// Magic lines may divide one run into several jobs. So all of that is only suspended when the run
// begins, and withdrawn, or else restored, when it ends.
#pragma once

#include "notebook/notebook.h"

// `id` is the editor's, and may be empty. `compilers` is asked only if an older cell has that id.
void edit_begin(Notebook *notebook, const CompilerQueries *compilers, Str id, Str text);
// `is_whole` says that all of the cell's code was compiled. Appends a note on what was held before
// and is not defined again.
void edit_end(Notebook *notebook, const CompilerQueries *compilers, bool is_whole, Buf *notes);

// Whether an edit has ever taken away a macro of this name.
bool edit_withdrew_macro(const Notebook *notebook, Str name);
// Appends a sentence, and returns true, if an edit may be why `word` is not declared.
bool edit_explain_missing(const Notebook *notebook, Str word, Buf *out);
void edit_history_free(Notebook *notebook);

// For a cell on trial that failed while it ran: its item at `position`, and all below that, take
// no effect. Appends a note if that loses a definition or a macro. The cell's items are replaced.
void notebook_cut_cell(Notebook *notebook, const CompilerQueries *compilers, unsigned age,
                       unsigned position, Buf *notes);

// Appends how a note calls the item: its name, or its head when a name would not tell.
void edit_describe_item(Buf *out, const Item *item);

// The things that a note lists. Empty when zeroed.
typedef struct {
    Buf text;
    Map seen;
    Arena arena;
} NoteList;

// Repeats are passed over, and a long list ends in "...".
void note_list_add(NoteList *list, Str thing);
void note_list_free(NoteList *list);
