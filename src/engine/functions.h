// Gives a host function one address for all cells, for as long as its code stays the same.
#pragma once

#include "engine/plan.h"

// A hash of all that the function's code was compiled from. 0 if it is not the notebook's.
uint64_t function_version(const Plan *plan, Str symbol);
