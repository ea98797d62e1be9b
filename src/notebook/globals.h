// In a program, a variable that a function uses has to be a global. So `[=]` does not copy it, as
// it would a local of main. The same holds for one that cannot be copied, such as a mutex.
#pragma once

#include "notebook/notebook.h"

// Puts into `globals` the variables which a `[=]` lambda of the code names, and which are certain
// to be such. `upcoming` has the running cell's declarations, by name.
void globals_find(const Notebook *notebook, Tokens code, const Map *upcoming, Map *globals);
// Adds a late note for each older lambda with a copy of a variable that the cell makes a global.
void globals_note_copies(Notebook *notebook, const Cell *cell);
