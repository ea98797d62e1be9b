#include "analysis/regression.h"

bool regression_same_device(const Baseline *baseline, const Result *result) {
    if (baseline->on_gpu != result->on_gpu) return false;
    return !result->on_gpu || strcmp(baseline->device, result->device) == 0;
}

static const SavedResult *find_saved(const Baseline *baseline, const Result *result) {
    vec_each (saved, &baseline->results)
        if (strcmp(saved->name, result->name) == 0 &&
            parameters_equal(result->parameters, saved->parameters))
            return saved;
    return NULL;
}

// Adds a line to `report`, and returns whether it tells of a regression.
static bool judge(const SavedResult *saved, const Result *result, double tolerance, Buf *report) {
    result_add_label(report, result);
    if (!result_is_timed(result)) {
        buf_puts(report, " was timed when saved, but cannot run now\n");
        return true;
    }
    bool gpu = result->gpu.count && saved->gpu_median > 0;
    double before = gpu ? saved->gpu_median : saved->wall_median;
    double now = result_samples_in(gpu, result)->summary.median;
    buf_printf(report, " is %s %s than saved: %s median %s, against %s\n",
               format_percent(now > before ? now / before - 1 : before / now - 1).text,
               now > before ? "slower" : "faster", gpu ? "GPU" : "wall",
               format_seconds_in(result->unit, now).text,
               format_seconds_in(result->unit, before).text);
    return now > before * (1 + tolerance);
}

size_t regression_judge(const Baseline *baseline, const ResultList *results, double tolerance,
                        Buf *passed, Buf *failed) {
    size_t found = 0;
    vec_each (result, results) {
        Buf line = {0};
        const SavedResult *saved = find_saved(baseline, result);
        bool regressed = saved && judge(saved, result, tolerance, &line);
        if (!saved && result_is_timed(result)) {
            result_add_label(&line, result);
            buf_puts(&line, " is not in the file\n");
        }
        found += saved != NULL;
        buf_add(regressed ? failed : passed, buf_str(&line));
        buf_free(&line);
    }
    return found;
}
