// The compilers read a library above all the notebook's code. That is too early for
//
//     typedef float real;
//     #include <solver.h>      which uses `real`
//
// Only the compiler's error tells. The header is then read as the user's own, in its place.
#pragma once

#include "engine/build.h"

// True if the build has shown a new one, so that the job should be read again.
bool needy_headers_find(const JobBuild *refused, const JobCells *job);
