// Statics are initialised before a job's statements run. That is too early in
//
//     int n = 7;
//     namespace grid { int cells = n * n; }
//
// so such a cell is built and run in stages, and the second one begins at `cells`.
#pragma once

#include "engine/job_cells.h"

// The first definition of the job's present stage that needs one of its variables, or NULL.
const Item *stages_find_next(const JobCells *job);
// The job is now its items from `first` up to `next`. NULL stands for either end of the cell.
void stages_select(JobCells *job, const Item *first, const Item *next);
