// Sees the host touch managed and pinned memory that work may be using.
#pragma once

#include "cpu/runtime/order.h"
#include "cpu/runtime/work.h"

typedef struct {
    uint64_t address;
    uint64_t issued;        // the number of the last work at that time
    uint64_t host_function; // the number of the one that was running, or 0
    bool wrote;
} HostTouch;

enum { MAX_HOST_TOUCHES = 256 };

// Starts to watch what the work is likely to use.
void watch_begin(const Work *work, uint64_t number);
bool watch_is_on(void);
// Takes 0 when the function has returned.
void watch_set_host_function(uint64_t number);
void watch_forget_touches(void);
// Copies the touches so far, and returns their count. Then stops watching for the work in `done`.
size_t watch_end(Order done, HostTouch touches[MAX_HOST_TOUCHES]);
