// Finds a definition's text as the user wrote it, with the macros that it needs to stand alone.
#pragma once

#include "emit/readable.h"
#include "notebook/notebook.h"

// The result lives in the unit's arena.
Passage excerpt_definition(const Notebook *notebook, const CompilerQueries *compilers, Side side,
                           const Unit *unit, const UnitEntry *entry);
// Adds a macro in force to the passage's needs, with the macros that it names.
void excerpt_macro(Passage *passage, const Notebook *notebook, Side side, Str name, Arena *arena);
