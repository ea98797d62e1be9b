// The roofline: each kernel's rate of arithmetic over its operations a byte, under the two limits
// of the device.
#include "render/counters.h"

#include <math.h>

enum { PLOTTED_KERNELS = 6 };

bool counters_roofline(Picture *picture, const CountedRows *rows, const Peaks *peaks) {
    double bandwidth = peaks->bandwidth, flops = peaks->flops;
    if (bandwidth <= 0 || flops <= 0) return false;
    double ridge = flops / bandwidth, left = ridge / 100, right = ridge * 10;
    Point places[PLOTTED_KERNELS];
    Series series[1 + PLOTTED_KERNELS];
    size_t count = 0;
    for (size_t i = 0; i < rows->len && count < PLOTTED_KERNELS; i++) {
        const CountedKernel *kernel = rows->items[i].kernel;
        const double *value = kernel->counts.value;
        double operations = value[COUNTER_FLOAT_OPERATIONS] + value[COUNTER_DOUBLE_OPERATIONS];
        double bytes = value[COUNTER_DRAM_BYTES], seconds = value[COUNTER_SECONDS];
        if (operations <= 0 || bytes <= 0 || seconds <= 0) continue;
        Point *place = &places[count++];
        *place = (Point){operations / bytes, operations / seconds * 1e-9};
        series[count] = (Series){kernel->name.data, place, 1, .dots = true};
        left = fmin(left, place->x / 2);
        right = fmax(right, place->x * 2);
    }
    if (count == 0) return false;

    const Point roof[] = {
        {left, left * bandwidth * 1e-9}, {ridge, flops * 1e-9}, {right, flops * 1e-9}};
    series[0] = (Series){"DRAM and FP32 peaks", roof, countof(roof), .line = true};
    ChartText text = {.title = "Roofline",
                      .x = {.title = "FLOP a byte of DRAM traffic", .log = true},
                      .y = {.title = "GFLOP/s", .log = true}};
    *picture = chart_plot(text, series, 1 + count);
    return true;
}
