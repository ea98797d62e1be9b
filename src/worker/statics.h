// Points an object's statics at the ones that an earlier object defined (engine/statics.c).
#pragma once

#include "protocol/worker.h"
#include "worker/loaded.h"

// Whether the object is to be loaded near the others (worker/nearby.h).
bool statics_need_nearness(const RunRequest *request);
// Call these two before any of the object's code runs, and again, with `follows_libraries`, between
// the initialisers of libraries and the notebook's. The first forgets the statics that start
// afresh.
void statics_begin(const RunRequest *request, bool follows_libraries);
void statics_share(const RunRequest *request, const Loaded *object, bool follows_libraries);
// Between those two: takes this copy as the static, unless it has one or has just given this up.
void statics_offer(const StaticLink *link, DataPlace copy);
// Zeroed if no object has defined it.
DataPlace statics_place(const StaticLink *link);
// Around the object's initialisers: makes the guards that hold theirs back look set, or undoes
// that.
void statics_hold_back(const RunRequest *request, bool holds);
// Brings back those that a sweep's point has replaced.
void statics_end_point(void);
