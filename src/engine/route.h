// Whether a job that NVRTC or the host compiler refused should go to nvcc.
#pragma once

#include "engine/build.h"

// Whether the errors could come from splitting the code, and not from the code. nvcc takes a
// second to say so, which a typing mistake should not cost.
bool route_nvcc_may_accept(const JobBuild *refused, const BuildSettings *settings,
                           const Failure *failure);
// Writes the reason for nvcc, as the note to the user gives it.
void route_describe_refusal(const JobBuild *refused, const Failure *failure, char *text,
                            size_t size);
