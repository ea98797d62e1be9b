// A set of accesses, given as a time for each thread: all that the thread did before that time.
// This is a vector clock. NULL is the empty view. A view never changes, so threads can share it.
#pragma once

#include "cpu/exec/machine.h"

typedef struct View View;

// These add to `*view`, which holds a reference.
void view_add(View **view, View *other);
void view_add_block(View **view, uint32_t block, uint32_t time);
void view_add_warp(View **view, uint32_t block, unsigned warp, const uint32_t times[LANES]);
void view_clear(View **view);
bool view_holds(const View *view, uint32_t block, unsigned thread, uint32_t time);
