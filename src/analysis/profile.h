// What follows from a profile: its totals, and advice.
#pragma once

#include "analysis/counters.h"
#include "analysis/timeline.h"

typedef struct {
    const Profile *profile;
    bool on_gpu;
    double device_seconds; // of all kernels and transfers, overlapping or not
    uint64_t launches, counted_launches;
    CountedRows counted; // the slowest first
    StrList timeline_advice, counters_advice;
} ProfileAnalysis;

// The result borrows the profile, and has its lists in `arena`.
ProfileAnalysis profile_analyze(const Profile *profile, const Timeline *timeline, Arena *arena);
// The sum over the rows from the index `first` on.
double profile_rows_seconds(const ProfileRows *rows, size_t first);
