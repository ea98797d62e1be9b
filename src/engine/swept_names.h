// Finds out whether a sweep's constants make any difference to a job.
#pragma once

#include "engine/build.h"

// Fills the job's `use`, if it has one, once it is built.
void swept_names_describe(const Job *job, const JobCells *cells, const JobBuild *built);
