// g++ and NVRTC each see half of the code, so neither notices what only the two halves show.
#pragma once

#include "engine/build.h"

// Fails if the job's own code launches a function that is no kernel.
bool split_check_launches(const JobCells *job, Failure *failure);
// Fails if host code reads threadIdx or the like.
bool split_check_builtins(const JobBuild *built, Failure *failure);
// Why nvcc must build it, if the two compilers did not agree on the layout of a class; or NULL.
const char *split_compare_layouts(JobBuild *built);
