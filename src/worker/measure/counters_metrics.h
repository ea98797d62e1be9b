// From the range profiler's metrics to counters, by the table in protocol/counter.c. Nothing here
// calls CUPTI, so it is tested on recorded values.
#pragma once

#include "protocol/counter.h"

enum { MOST_METRICS = COUNTER_COUNT * METRICS_PER_COUNTER };

// Lists the metrics to ask for, always in one order. Returns how many there are.
size_t metrics_list(const char *names[MOST_METRICS]);
// Takes one launch's value for each of those names. NaN stands for a metric that the chip lacks,
// and a counter that has none of its metrics is not counted.
Counts metrics_read(const double *values);
