// The --sweep options of %benchmark.
#pragma once

#include "magics/magic.h"
#include "render/timing.h"

// Texts live in the call's arena. False with the failure set; sweep_option_free is due either way.
bool sweep_option_parse(MagicCall *call, Sweep *sweep);
void sweep_option_free(Sweep *sweep);
// Fills a constant for each dimension, and the result's `params` and `point`.
void sweep_option_point(const Sweep *sweep, size_t point, JobConstant *constants, Result *result);
