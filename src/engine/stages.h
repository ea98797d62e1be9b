// Statics are initialised before a job's statements run. That is too early in
//
//     int n = 7;
//     namespace grid { int cells = n * n; }
//
// so such a cell is built and run in stages, and the second one begins at `cells`. It would begin
// higher up if a statement there used `cells`. The same is done when both initialisers run code,
// as their order may then show.
//
// A stage also ends where a variable is declared again after a lambda has used it. The lambda then
// follows the new variable, as one of an earlier cell does.
#pragma once

#include "engine/job_cells.h"

typedef struct {
    const Item *first; // of the stage; NULL if there is none
    const Item *cause; // that could not be run without stages, or NULL
} NextStage;

// Where another stage must begin, within the job's present one.
NextStage stages_find_next(const JobCells *job);
// The job is now its items from `first` up to `next`. NULL stands for either end of the cell.
void stages_select(JobCells *job, const Item *first, const Item *next);
// Whether a later stage is to initialise the statics of `owner`, which may be NULL. A stage can
// reach them without using them, as it does through their class.
bool stages_defer(const JobCells *job, const Item *owner);
