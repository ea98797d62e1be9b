// The gate of --against: results, judged by those that were saved earlier.
#pragma once

#include "analysis/result.h"

typedef struct {
    const char *name;
    Parameters parameters;
    double wall_median;
    double gpu_median; // 0 when it has none
} SavedResult;

// Empty when zeroed.
typedef struct {
    Arena arena; // holds all the rest
    const char *device;
    bool on_gpu;
    List(SavedResult) results;
} Baseline;

// Whether the times can be compared: both are from the CPU executor, or from one model of GPU.
bool regression_same_device(const Baseline *baseline, const Result *result);
// Appends a line about each result: to `failed` if it cannot run now, or is slower by more than
// `tolerance`, a fraction; else to `passed`. Returns how many of them the baseline has.
size_t regression_judge(const Baseline *baseline, const ResultList *results, double tolerance,
                        Buf *passed, Buf *failed);
