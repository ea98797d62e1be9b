// A timeline as a picture, and as a file for other viewers.
#pragma once

#include "analysis/timeline.h"
#include "base/frontend.h"

// Shows nothing when there were only runtime calls.
void timeline_show(Frontend *frontend, const Timeline *timeline);
// Saves Chrome's trace-event JSON in one step. False with the failure set.
bool timeline_save(const Timeline *timeline, const char *path, const char *device,
                   Failure *failure);
