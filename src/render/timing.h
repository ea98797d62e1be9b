// The output of %benchmark and %compare.
#pragma once

#include "analysis/comparison.h"
#include "base/frontend.h"

// Two lines of figures, the warnings, and with `plot` a histogram. The result must be timed.
void timing_show(Frontend *frontend, const Result *result, bool plot);

// A table of speed-ups, and with `plot` their bars.
void comparison_show(Frontend *frontend, const Pairing *pairings, size_t count, bool plot);
