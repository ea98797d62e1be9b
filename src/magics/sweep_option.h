// The --sweep options of %benchmark.
#pragma once

#include "analysis/sweep.h"
#include "magics/magic.h"

// Texts live in the call's arena. False with the failure set; sweep_option_free is due either way.
bool sweep_option_parse(MagicCall *call, Sweep *sweep);
void sweep_option_free(Sweep *sweep);
// Fills a constant for each dimension, and adds its parameter to the result.
void sweep_option_point(const Sweep *sweep, size_t point, JobConstant *constants, Result *result);
