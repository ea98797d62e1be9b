// The output of %profile, from the reply of its instrument (worker/measure/profile.c).
#pragma once

#include "base/frontend.h"
#include "base/json.h"

void profile_show(Frontend *frontend, const json_t *reply, bool on_gpu);
// The document that --json saves, as a new reference.
json_t *profile_json(const json_t *reply, const char *device, bool on_gpu);
