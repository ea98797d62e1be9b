// g++ works out `const float r = sqrtf(2.f)` as it compiles, and NVIDIA's compilers do not. So g++
// is asked for the value of such a constant, and they are given that.
#pragma once

#include "engine/plan.h"

// Fills the `folded` of a finished plan's unit. False only if the host compiler could not run.
bool folding_apply(Plan *plan, const BuildSettings *settings, Failure *failure);
