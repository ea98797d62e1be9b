// g++ reads a library without __CUDACC__, and may then lay out its types differently:
//
//     #ifdef __CUDACC__
//     #define ALIGNED __align__(16)
//
// So a type of such a library is compared when its layout first matters: when device code may meet
// it, or sizeof asks for it. If it differs, nvcc builds all code that uses the library.
#pragma once

#include "engine/job_cells.h"

// For a job that is about to be built. False only if the compiler could not run to its end.
bool library_layouts_compare(const JobCells *job, const BuildSettings *settings, Failure *failure);
