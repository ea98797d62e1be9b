// Races in shared memory.
#pragma once

#include "cpu/exec/access.h"

typedef struct Shadow Shadow;

Shadow *shadow_new(const Run *run);
void shadow_reset(Shadow *shadow);
void shadow_free(Shadow *shadow);
// What orders accesses: a barrier among a set of warps, or a meeting of some of a warp's lanes.
void shadow_barrier(Shadow *shadow, uint32_t warps);
void shadow_meet(const Warp *warp, uint32_t lanes);
// Checks and records an access that is within `region`.
bool shadow_check(Warp *warp, const Access *access, const Region *region);
