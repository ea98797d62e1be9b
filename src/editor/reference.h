// What the editor knows beside the notebook: keywords, the CUDA API and the built-ins.
#pragma once

#include "compile/toolchain.h"
#include "source/outline.h"

// Empty when zeroed.
typedef struct {
    Outline outline;
    unsigned sections_read; // a bit for each
} Reference;

// Reads what has not been read yet: the common headers, and those of any library whose names may
// begin as `word` does.
void reference_prepare(Reference *reference, Toolchain *tools, Str word);
