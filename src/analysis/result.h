// What %benchmark measured for one statement, or for one point of a sweep.
#pragma once

#include "analysis/format.h"
#include "base/alloc.h"
#include "base/frontend.h"
#include "base/json.h"
#include "base/statistics.h"

typedef struct {
    double *values; // seconds, in the order taken
    size_t count;
    Summary summary;
} Samples;

// Owns all that it points to, except the unit.
typedef struct {
    char *name;
    json_t *params; // a sweep's names, each with a number or a string
    char *point;    // the same as the user wrote it, "BLOCK=256 T=float"; empty without a sweep
    char *device;
    bool on_gpu;
    const TimeUnit *unit; // to show its times in; NULL for one that fits each
    char *problem;        // why there are no samples, or NULL
    Samples wall, gpu;
    json_t *facts; // the rest of the instrument's reply (worker/measure/benchmark.c), or NULL
} Result;

typedef Vec(Result) ResultList;

// Moves the samples out of the reply, and takes the reference. It may be NULL.
void result_take_reply(Result *result, json_t *reply);
void result_free(Result *result);
void result_list_free(ResultList *list);

static inline bool result_is_timed(const Result *result) {
    return result->wall.count > 0 || result->gpu.count > 0;
}
static inline const Samples *result_samples_in(bool gpu, const Result *result) {
    return gpu ? &result->gpu : &result->wall;
}
// The median of those, in the result's unit.
Short result_median_text(bool gpu, const Result *result);
// GPU time where there is one, and else wall time.
const Samples *result_samples(const Result *result);
// The value of --bytes, --flops or --items; 0 when it was not given.
double result_work(const Result *result, const char *option);
// Appends "saxpy", or "saxpy BLOCK=256".
void result_add_label(Buf *out, const Result *result);
// Appends "1.60 TB/s, 48% of peak" and the like, for each kind of work that was given.
void result_add_throughput(Buf *out, const Result *result);

// How many times as fast as `baseline` a result is, in GPU or wall time, which both must have.
Ratio result_speed_up_in(bool gpu, const Result *baseline, const Result *result);
static inline bool result_both_have_gpu_time(const Result *a, const Result *b) {
    return a->gpu.count > 0 && b->gpu.count > 0;
}

// The label that every timing from the CPU executor carries.
extern const char result_cpu_label[];
// The step of a GPU's timestamps.
#define GPU_TICK_SECONDS 32e-9
