// Slips in a launch, which the compiler reports in terms of the code that the launch became.
#pragma once

#include "compile/diagnostics.h"
#include "engine/job_cells.h"

// Rewords the error, and may move it, if such a slip caused it. True if so: other errors of that
// line then only follow from this one.
bool launch_error_reword(Diagnostic *error, const JobCells *job);
// The kernel's name in a launch of the job that stands at `place`, or NULL. `place` may be NULL.
const Token *launch_name_at(const JobCells *job, const Token *place);
