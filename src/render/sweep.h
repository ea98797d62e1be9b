// The output of %benchmark with --sweep.
#pragma once

#include "analysis/sweep.h"
#include "base/frontend.h"

// Not yet shown when zeroed.
typedef struct {
    char display_id[48];
} ProgressBar;

// Shows or updates the bar.
void sweep_show_progress(Frontend *frontend, ProgressBar *bar, const Sweep *sweep,
                         const Result *next, size_t done);
// Replaces the bar. The results are those of the sweep's first points, one at least.
void sweep_show(Frontend *frontend, const ProgressBar *bar, const Sweep *sweep,
                const ResultList *results, bool plot);
