// Medians stand for a result wherever one number must: rates, comparisons and the regression gate.
#include "analysis/result.h"

#include "analysis/format.h"

#include <math.h>

const char result_cpu_label[] = "CPU executor: not a GPU time";

// What may differ between two benchmarks of the same thing, however steady each of them is.
static const double GPU_BIAS = 0.005, WALL_BIAS = 0.02;

static Samples take_samples(json_t *reply, const char *key) {
    const json_t *list = json_object_get(reply, key);
    Samples samples = {.count = json_array_size(list)};
    samples.values = alloc_zeroed((samples.count + 1) * sizeof(double));
    for (size_t i = 0; i < samples.count; i++)
        samples.values[i] = json_number_value(json_array_get(list, i));
    samples.summary = statistics_summarize(samples.values, samples.count);
    json_object_del(reply, key);
    return samples;
}

void result_take_reply(Result *result, json_t *reply) {
    result->wall = take_samples(reply, "wall");
    result->gpu = take_samples(reply, "gpu");
    result->facts = reply;
}

void result_free(Result *result) {
    free(result->name);
    json_decref(result->params);
    free(result->point);
    free(result->device);
    free(result->problem);
    free(result->wall.values);
    free(result->gpu.values);
    json_decref(result->facts);
    *result = (Result){0};
}

void result_list_free(ResultList *list) {
    vec_each (result, list)
        result_free(result);
    vec_free(list);
}

const Samples *result_samples(const Result *result) {
    return result_samples_in(result->gpu.count > 0, result);
}

Short result_median_text(bool gpu, const Result *result) {
    return format_seconds_in(result->unit, result_samples_in(gpu, result)->summary.median);
}

double result_work(const Result *result, const char *option) {
    return json_get_number(json_object_get(result->facts, "numbers"), option);
}

void result_add_label(Buf *out, const Result *result) {
    buf_printf(out, "%s%s%s", result->name, *result->point ? " " : "", result->point);
}

void result_add_throughput(Buf *out, const Result *result) {
    static const struct {
        const char *option, *unit, *peak, *peak_name;
    } kinds[] = {
        {"--bytes", "B/s", "bandwidth", "peak"},
        {"--flops", "FLOP/s", "flops", "FP32 peak"},
        {"--items", "items/s", "", ""},
    };
    double seconds = result_samples(result)->summary.median;
    // The device's own limits say nothing about the host, or about the bus between them.
    bool has_peaks = result->gpu.count && !json_get_bool(result->facts, "crosses_bus");
    const json_t *peaks = has_peaks ? json_object_get(result->facts, "peaks") : NULL;
    const char *separator = "";
    for (size_t i = 0; i < countof(kinds) && seconds > 0; i++) {
        double rate = result_work(result, kinds[i].option) / seconds;
        double peak = json_get_number(peaks, kinds[i].peak);
        if (rate == 0) continue;
        buf_printf(out, "%s%s", separator, format_si(rate, kinds[i].unit).text);
        if (peak > 0)
            buf_printf(out, ", %s of %s", format_percent(rate / peak).text, kinds[i].peak_name);
        separator = "; ";
    }
}

static Timings timings(const Result *result, bool gpu) {
    if (!gpu) return (Timings){result->wall.values, result->wall.count, WALL_BIAS};
    return (Timings){result->gpu.values, result->gpu.count,
                     hypot(GPU_BIAS, GPU_TICK_SECONDS / result->gpu.summary.median)};
}

Ratio result_speed_up_in(bool gpu, const Result *baseline, const Result *result) {
    return statistics_ratio(timings(baseline, gpu), timings(result, gpu));
}
