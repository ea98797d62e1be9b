// The notebook's record of its variables; the worker has their values.
#pragma once

#include "notebook/notebook.h"
#include "protocol/worker.h"

// Whether code may use it: it is live, and its type still means what it did.
bool variable_is_usable(const Notebook *notebook, const NotebookVariable *variable);
// Whether `declaration` gives the variable the type that it has.
bool variable_has_type_of(const Notebook *notebook, const NotebookVariable *variable,
                          Item *declaration);
// Appends code that declares, in a function, a variable that the step at `position` of `steps` is
// about to make, for its type to be taken.
void variable_write_upcoming(Buf *out, const Notebook *notebook, const Items *steps,
                             size_t position, Str name, FormKind form);

// Records what the worker says that running `steps` declared.
void variables_record(Notebook *notebook, const Cell *cell, const Items *steps,
                      NewVariables declared);
// Drops those whose type was redefined, with a line in `notes` for each.
void variables_drop_changed(Notebook *notebook, Buf *notes);
// Marks all as lost, and appends their names.
void variables_lose(Notebook *notebook, Buf *names);
// The replaced values that nothing points into any more, newest first; they are then forgotten.
Generations variables_take_unused(Notebook *notebook, Arena *arena);
