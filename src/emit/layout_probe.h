// Asks a compiler how it lays classes out, so that the host's answer and the device's can be
// compared.
#pragma once

#include "emit/unit.h"

enum { LAYOUT_OF_INSTANCES = 0 }; // stands among the ids of items

// Appends a number for each class of the unit, made of its size, alignment and members' offsets.
// `host` is the unit itself, or the one that its numbers will be compared with.
// The instances of class templates that `instances` spells get one number together. Returns whether
// there were any.
bool emit_layout_probe(const Unit *unit, const Unit *host, Str instances, CompilerInput *input);
