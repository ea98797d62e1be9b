// Follows compiled code into the notebook variables that can hold it (notebook/held_code.h).
#pragma once

#include "notebook/notebook.h"

// After a step has run. `declared` is the variable that it made, not yet in the notebook, or NULL.
void holders_note_step(const Notebook *notebook, Item *step, NotebookVariable *declared);
