// A profile as tables, and as the file of --json.
#pragma once

#include "analysis/profile.h"
#include "base/frontend.h"

// The times, and the advice that follows from them.
void profile_show(Frontend *frontend, const ProfileAnalysis *analysis);
// Replaces the file in one step. False with the failure set.
bool profile_save(const ProfileAnalysis *analysis, const char *path, const char *device,
                  Failure *failure);
