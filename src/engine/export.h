// The notebook's definitions as one file that nvcc compiles.
#pragma once

#include "engine/engine.h"

// Appends to `text` what the names reach, or with no names everything. A name may be qualified, or
// a namespace's or a macro's. `globals` gets the names of the variables that became globals.
bool export_definitions(Engine *engine, Execution *execution, StrList names, Buf *text,
                        Buf *globals);
