// The memory that a checked sweep began with, so that no point passes on the output of another.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// At a sweep's first point this saves the memory, and at each later one it puts that back. False
// when there is no room for it.
bool snapshot_enter_point(uint64_t sweep);
// Frees it, unless it is that sweep's.
void snapshot_drop_except(uint64_t sweep);
