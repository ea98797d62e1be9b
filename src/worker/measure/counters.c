// Chooses the source of counts, and adds up what it gives over the stretches of one %profile.
#include "worker/measure/counters.h"

#include "protocol/spelling.h"
#include "worker/measure/device.h"

#include <regex.h>

static struct {
    json_t *kernels; // by name; NULL unless counters were asked for
    json_t *wanted;  // by name, whether it matches `pattern`; NULL without a pattern
    regex_t pattern;
    const CounterSource *running;
    const char *obstacle;
} counting;

bool counters_wanted(const char *mangled) {
    if (!counting.wanted) return true;
    if (!json_object_get(counting.wanted, mangled)) {
        Buf name = {0};
        kernel_spell(&name, str_from(mangled));
        bool matches = regexec(&counting.pattern, buf_text(&name), 0, NULL, 0) == 0;
        json_object_set_new_nocheck(counting.wanted, mangled, json_boolean(matches));
        buf_free(&name);
    }
    return json_get_bool(counting.wanted, mangled);
}

void counters_note_obstacle(const char *obstacle) {
    counting.obstacle = obstacle;
}

static void add_number(json_t *object, const char *key, const json_t *amount) {
    json_object_set_new(object, key,
                        json_is_integer(amount)
                            ? json_integer(json_get_int(object, key) + json_integer_value(amount))
                            : json_real(json_get_number(object, key) + json_number_value(amount)));
}

static void add_counts(json_t *sum, const json_t *more) {
    const char *key;
    json_t *amount;
    json_object_foreach (json_object_get(more, "counters"), key, amount)
        add_number(json_object_get(sum, "counters"), key, amount);
}

static void add_line(json_t *lines, json_t *more) {
    size_t index;
    json_t *line;
    json_array_foreach (lines, index, line) {
        if (json_get_int(line, "line") != json_get_int(more, "line") ||
            !str_equal(json_get_str(line, "file"), json_get_str(more, "file")))
            continue;
        add_counts(line, more);
        return;
    }
    json_array_append(lines, more);
}

void counters_add(json_t *sum, const json_t *more) {
    add_number(sum, "calls", json_object_get(more, "calls"));
    add_counts(sum, more);
    size_t index;
    json_t *line;
    json_array_foreach (json_object_get(more, "lines"), index, line)
        add_line(json_object_get(sum, "lines"), line);
}

void counters_open(const json_t *request) {
    counting.kernels = json_get_bool(request, "counters") ? json_object() : NULL;
    counting.obstacle = NULL;
    Str pattern = json_get_str(request, "kernel");
    if (counting.kernels && pattern.len &&
        regcomp(&counting.pattern, pattern.data, REG_EXTENDED | REG_NOSUB) == 0)
        counting.wanted = json_object();
}

bool counters_are_open(void) {
    return counting.kernels != NULL;
}

void counters_resume(void) {
    if (!counting.kernels) return;
    const CounterSource *source = worker_on_gpu() ? &counters_from_cupti : &counters_from_executor;
    if (counting.running) { // what came before cudaProfilerStart does not count
        json_decref(counting.running->stop());
        counting.obstacle = NULL;
    }
    const char *obstacle = source->start();
    if (obstacle) counting.obstacle = obstacle;
    counting.running = obstacle ? NULL : source;
}

void counters_pause(void) {
    if (!counting.running) return;
    json_t *kernels = counting.running->stop(), *kernel;
    counting.running = NULL;
    size_t index;
    json_array_foreach (kernels, index, kernel) {
        const char *name = json_get_str(kernel, "name").data;
        json_t *sum = json_object_get(counting.kernels, name);
        if (sum)
            counters_add(sum, kernel);
        else if (counters_wanted(name))
            json_object_set(counting.kernels, name, kernel);
    }
    json_decref(kernels);
}

void counters_close(json_t *reply) {
    if (!counting.kernels) return;
    json_t *list = json_array(), *kernel;
    const char *name;
    json_object_foreach (counting.kernels, name, kernel) {
        Buf signature = {0};
        symbol_demangle(&signature, str_from(name));
        json_object_set_new(kernel, "signature", json_text(buf_str(&signature)));
        json_array_append(list, kernel);
        buf_free(&signature);
    }
    json_object_update_new(
        reply, json_pack("{so ss*}", "counted", list, "counters_obstacle", counting.obstacle));
    Peaks peaks = device_peaks();
    if (worker_on_gpu())
        json_object_set_new(reply, "peaks",
                            json_pack("{sf sf sf}", "bandwidth", peaks.bandwidth, "flops",
                                      peaks.flops, "cache", peaks.cache));
    json_decref(counting.kernels);
    if (counting.wanted) regfree(&counting.pattern);
    json_decref(counting.wanted);
    counting.kernels = counting.wanted = NULL;
}
