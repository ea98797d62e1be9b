// Asks a compiler how it lays classes out, so that the host's answer and the device's can be
// compared.
#pragma once

#include "emit/unit.h"

// Appends a number for each class of the unit, made of its size, alignment and members' offsets.
// `host` is the unit itself, or the one that its numbers will be compared with.
void emit_layout_probe(const Unit *unit, const Unit *host, CompilerInput *input);
