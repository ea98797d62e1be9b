// A CUDA graph keeps the build of each kernel that it was made with, so it cannot follow an edit.
#pragma once

#include "engine/device_code.h"

// Remembers the kernels of a job that may put them in a graph. For a job that launches a graph,
// notes each remembered kernel that has been edited since. `host` is the job's plan.
void graphs_follow(DeviceCode *code, const Plan *host, LoadedDeviceCode *loaded, Buf *notes);
