#include "worker/measure/counters_metrics.h"

#include <math.h>

static size_t metric_count(const CounterDefinition *definition) {
    size_t count = 0;
    while (count < METRICS_PER_COUNTER && definition->metrics[count].name)
        count++;
    return count;
}

size_t metrics_list(const char *names[MOST_METRICS]) {
    size_t count = 0;
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        for (size_t i = 0; i < metric_count(&counter_table[counter]); i++)
            names[count++] = counter_table[counter].metrics[i].name;
    return count;
}

Counts metrics_read(const double *values) {
    Counts counts = {0};
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++) {
        const CounterDefinition *definition = &counter_table[counter];
        for (size_t i = 0; i < metric_count(definition); i++) {
            double amount = *values++ * definition->metrics[i].weight;
            if (!isfinite(amount)) continue;
            if (definition->unit == COUNTED_IN_WHOLES) amount = round(amount);
            counts_set(&counts, counter, counts.value[counter] + amount);
        }
    }
    return counts;
}
