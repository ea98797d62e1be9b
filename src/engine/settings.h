// What a build depends on beside the code.
#pragma once

#include "compile/probe.h"
#include "notebook/notebook.h"

typedef struct {
    CompilerQueries queries; // answered with the rest
    Compiler *compiler;
    const Options *options;
    Target target;
    Target foreign; // what the flags ask for, if the device cannot run it; else zeroed
    Frontend *frontend;
} BuildSettings;

BuildSettings settings_make(Compiler *compiler, const Options *options, Target target,
                            Frontend *frontend);
Probe settings_probe(const BuildSettings *settings, Failure *failure);
// What nvcc defines before it reads a file.
MacroListings settings_predefined(const Probe *probe);
