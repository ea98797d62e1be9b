// An executable from nvcc, with the user's flags and none of ours.
#pragma once

#include "base/subprocess.h"
#include "compile/toolchain.h"

// None of the lists ends in NULL.
typedef struct {
    Argv sources, flags;
    Argv environment;   // NAME=VALUE additions
    const char *folder; // for nvcc's temporary files, which it leaves when it is interrupted
    const char *output;
    Buf warnings; // what nvcc said, when it succeeded
} ExecutableBuild;

// When nvcc refuses the code, the failure holds its words.
bool executable_build_run(ExecutableBuild *build, const Toolchain *tools, Frontend *frontend,
                          Failure *failure);
void executable_build_free(ExecutableBuild *build);
