// Chooses what each compiler is given for a job: the job's own code, and only what that reaches.
#pragma once

#include "engine/job_cells.h"
#include "notebook/reach.h"

// Empty when zeroed.
typedef struct {
    const JobCells *job;
    Unit unit;
    Reach reach;
    Map bound;  // the names that the routines have looked up as variables
    Map views;  // of VariableView, by home
    Items made; // the entries that declare variables
} Plan;

// For FORM_HOST, or for FORM_WHOLE from either side. It also reaches what the texts of `also` name.
void plan_host(Plan *plan, const JobCells *job, FormKind form, Side side, StrList also);
// These begin a plan. Add roots to its `reach`, then finish it. The job need have no code.
void plan_begin(Plan *plan, const JobCells *job, FormKind form, Side side);
void plan_device(Plan *plan, const JobCells *job);
// Adds the device code that the job's own text defines.
void plan_add_own_device_code(Plan *plan);
void plan_finish(Plan *plan);
void plan_free(Plan *plan);

// Whether the item needs a header that is for the device alone, by itself or through an alias.
bool plan_names_device_library(const Plan *plan, const Item *item);
// What in the plan only nvcc can compile, or NULL.
const char *plan_needs_nvcc(const Plan *plan);
// Fails if it reaches into a cell that can no longer be read.
bool plan_check_flaws(const Plan *plan, Failure *failure);
