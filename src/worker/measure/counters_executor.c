// Counts from the CPU executor, which reports each launch by source line as it ends. Launches of
// one kernel are added up here; the kernel's own counters are the sums of its lines'.
#include "cpu/hooks.h"
#include "worker/measure/counters.h"
#include "worker/measure/device.h"

static const Counter counters[CPU_COUNTERS] = {
    [CPU_GLOBAL_LOAD_REQUESTS] = COUNTER_GLOBAL_LOAD_REQUESTS,
    [CPU_GLOBAL_LOAD_SECTORS] = COUNTER_GLOBAL_LOAD_SECTORS,
    [CPU_GLOBAL_LOAD_BYTES] = COUNTER_GLOBAL_LOAD_BYTES,
    [CPU_GLOBAL_STORE_REQUESTS] = COUNTER_GLOBAL_STORE_REQUESTS,
    [CPU_GLOBAL_STORE_SECTORS] = COUNTER_GLOBAL_STORE_SECTORS,
    [CPU_GLOBAL_STORE_BYTES] = COUNTER_GLOBAL_STORE_BYTES,
    [CPU_SHARED_LOAD_REQUESTS] = COUNTER_SHARED_LOAD_REQUESTS,
    [CPU_SHARED_LOAD_BANK_CONFLICTS] = COUNTER_SHARED_LOAD_BANK_CONFLICTS,
    [CPU_SHARED_STORE_REQUESTS] = COUNTER_SHARED_STORE_REQUESTS,
    [CPU_SHARED_STORE_BANK_CONFLICTS] = COUNTER_SHARED_STORE_BANK_CONFLICTS,
    [CPU_GLOBAL_ATOMIC_REQUESTS] = COUNTER_GLOBAL_ATOMIC_REQUESTS,
    [CPU_GLOBAL_ATOMIC_COLLISIONS] = COUNTER_GLOBAL_ATOMIC_COLLISIONS,
    [CPU_SHARED_ATOMIC_REQUESTS] = COUNTER_SHARED_ATOMIC_REQUESTS,
    [CPU_SHARED_ATOMIC_COLLISIONS] = COUNTER_SHARED_ATOMIC_COLLISIONS,
    [CPU_BRANCHES] = COUNTER_BRANCHES,
    [CPU_DIVERGENT_BRANCHES] = COUNTER_DIVERGENT_BRANCHES,
    [CPU_FLOAT_INSTRUCTIONS] = COUNTER_FLOAT_INSTRUCTIONS,
    [CPU_DOUBLE_INSTRUCTIONS] = COUNTER_DOUBLE_INSTRUCTIONS,
};

// The executor calls one listener at a time, and none after `stop` has withdrawn it.
static KernelCounts *counted;

static int compare_places(const void *left, const void *right) {
    const CountedLine *a = left, *b = right;
    int order = strcmp(a->file.data, b->file.data);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

// Finds the line or adds it. A kernel's lines are kept by file, and then by number.
static CountedLine *line_at(CountedKernel *kernel, const char *file, uint32_t number) {
    CountedLine line = {.file = str_from(file ? file : ""), .number = number};
    CountedLine *slot = kernel->lines.len ? bsearch(&line, kernel->lines.items, kernel->lines.len,
                                                    sizeof line, compare_places)
                                          : NULL;
    if (slot) return slot;
    line.file = arena_str(&counted->arena, line.file);
    list_push(&counted->arena, &kernel->lines, line);
    slot = &vec_last(&kernel->lines);
    for (; slot > kernel->lines.items && compare_places(slot - 1, &line) > 0; slot--)
        slot[0] = slot[-1];
    *slot = line;
    return slot;
}

static void add_count(Counts *counts, Counter counter, uint64_t count) {
    counts_set(counts, counter, counts->value[counter] + (double)count);
}

static void add_launch(const char *symbol, const CpuLineCounts *lines, size_t line_count) {
    CountedKernel *kernel = kernel_counts_get(counted, str_from(symbol));
    kernel->calls++;
    for (CpuCounter which = 0; which < CPU_COUNTERS; which++)
        add_count(&kernel->counts, counters[which], 0); // a kernel lists its zeros too
    for (size_t i = 0; i < line_count; i++) {
        CountedLine *line = line_at(kernel, lines[i].file, lines[i].line);
        for (CpuCounter which = 0; which < CPU_COUNTERS; which++) {
            if (!lines[i].counts[which]) continue;
            add_count(&line->counts, counters[which], lines[i].counts[which]);
            add_count(&kernel->counts, counters[which], lines[i].counts[which]);
        }
    }
}

static const char *start(KernelCounts *counts) {
    counted = counts;
    RUNTIME(cudacell_cpu_set_counter)(add_launch);
    return NULL;
}

static void stop(void) {
    RUNTIME(cudacell_cpu_set_counter)(NULL);
}

const CounterSource counters_from_executor = {.start = start, .stop = stop};
