// Gives back the memory of cells' objects that nothing refers to any more.
#pragma once

#include "worker/loaded.h"

// Makes an object that has run a candidate.
void unload_consider(const Loaded *object);
// Unloads what it can, if enough candidates have gathered. Call it between cells.
void unload_unused(void);
