// The output of %benchmark and %compare.
#pragma once

#include "analysis/result.h"

// Two lines of figures, the doubts, and with `plot` a histogram. The result must be timed.
void timing_show(Frontend *frontend, const Result *result, bool plot);

// One swept name.
typedef struct {
    const char *name;
    Vec(const char *) texts; // its values as written
} Dimension;

// The results are its points so far, in order, with the last dimension changing fastest.
typedef struct {
    Vec(Dimension) dimensions;
    char display_id[48]; // empty until progress is first shown
} Sweep;

size_t sweep_size(const Sweep *sweep);
// Which of a dimension's values a point has.
size_t sweep_index(const Sweep *sweep, size_t point, size_t dimension);
// Shows or updates a progress bar, which sweep_show replaces.
void sweep_show_progress(Frontend *frontend, Sweep *sweep, const Result *next, size_t done);
void sweep_show(Frontend *frontend, const Sweep *sweep, const ResultList *results, bool plot);

typedef struct {
    const Result *result;
    const Result *baseline; // NULL in a baseline's own row
    bool by_wall;           // even where both have a GPU time
} Pairing;

void comparison_show(Frontend *frontend, const Pairing *pairings, size_t count, bool plot);
