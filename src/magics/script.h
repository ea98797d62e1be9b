// Text in which code and magic lines take turns: a cell, or the file of a %run.
#pragma once

#include "magics/state.h"

// Runs its parts in order, until one fails. `arguments` are for a program, or NULL.
bool script_run(MagicState *state, Execution *execution, Span text, const char *const *arguments);
