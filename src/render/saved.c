// Format 1 is a promise: later versions may add members, and a reader ignores those it doesn't
// know. tests/formats holds files that must keep working.
#include "render/saved.h"

#include "analysis/format.h"
#include "base/file.h"
#include "render/page.h"

#include <errno.h>
#include <math.h>

enum { FORMAT = 1, FILE_LIMIT = 256 << 20 };

json_t *saved_begin(const char *device, bool is_gpu) {
    return json_pack("{si s{so ss}}", "format", FORMAT, "device", "name",
                     json_text(str_from(device)), "kind", is_gpu ? "gpu" : "cpu");
}

bool saved_write(const char *path, json_t *document, Failure *failure) {
    char *text = json_dumps(document, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    char *ended = alloc_printf("%s\n", text);
    bool written = file_write(path, str_from(ended));
    if (!written) failure_set(failure, FAILURE_FILE, "cannot write %s: %s", path, strerror(errno));
    free(ended);
    free(text);
    json_decref(document);
    return written;
}

static json_t *samples_json(const Samples *samples) {
    if (samples->count == 0) return json_null();
    json_t *values = json_array();
    for (size_t i = 0; i < samples->count; i++)
        json_array_append_new(values, json_real(samples->values[i]));
    const Summary *summary = &samples->summary;
    return json_pack("{so so so so so so}", "mean", json_finite(summary->mean), "stdev",
                     json_finite(summary->stdev), "median", json_finite(summary->median), "min",
                     json_finite(summary->min), "max", json_finite(summary->max), "samples",
                     values);
}

json_t *saved_results(const ResultList *results) {
    json_t *document = saved_begin(results->items->device, results->items->on_gpu);
    json_t *list = json_array();
    vec_each (result, results)
        if (result_is_timed(result))
            json_array_append_new(
                list, json_pack("{so sO so so}", "name", json_text(str_from(result->name)),
                                "params", result->params, "wall", samples_json(&result->wall),
                                "gpu", samples_json(&result->gpu)));
    json_object_set_new(document, "results", list);
    return document;
}

static double saved_median(const json_t *entry, const char *kind) {
    return json_get_number(json_object_get(entry, kind), "median");
}

static const char *find_flaw(const json_t *document) {
    if (!json_is_integer(json_object_get(document, "format"))) return "it has no \"format\" number";
    if (!str_among(json_get_str(json_object_get(document, "device"), "kind"), "gpu cpu"))
        return "its \"device\" has no \"kind\" of gpu or cpu";
    const json_t *list = json_object_get(document, "results"), *entry;
    if (!json_is_array(list)) return "it has no list of \"results\"";
    size_t index;
    json_array_foreach (list, index, entry) {
        const json_t *gpu = json_object_get(entry, "gpu"),
                     *params = json_object_get(entry, "params");
        if (!json_is_string(json_object_get(entry, "name"))) return "a result has no \"name\"";
        if (params && !json_is_object(params)) return "a result's \"params\" is not an object";
        if (!(saved_median(entry, "wall") > 0)) return "a result has no wall median above 0";
        if (gpu && !json_is_null(gpu) && !(saved_median(entry, "gpu") > 0))
            return "a result has no GPU median above 0";
    }
    return NULL;
}

json_t *saved_read(const char *path, Failure *failure) {
    Buf contents = {0};
    if (!file_read(path, FILE_LIMIT, &contents)) {
        failure_set(failure, FAILURE_FILE, "cannot read %s: %s", path, strerror(errno));
        buf_free(&contents);
        return NULL;
    }
    json_error_t error;
    json_t *document = json_loadb(buf_text(&contents), contents.len, JSON_DECODE_ANY, &error);
    buf_free(&contents);
    const json_t *format = json_object_get(document, "format");
    const char *flaw = find_flaw(document);
    if (!document)
        failure_set(failure, FAILURE_FILE, "%s is damaged, or is not JSON: %s at line %d", path,
                    error.text, error.line);
    else if (json_is_integer(format) && json_integer_value(format) != FORMAT)
        failure_set(failure, FAILURE_FILE, "%s has format %lld, and this cudacell reads format %d",
                    path, json_integer_value(format), FORMAT);
    else if (flaw)
        failure_set(failure, FAILURE_FILE, "%s was not saved by %%benchmark --json: %s", path,
                    flaw);
    else
        return document;
    json_decref(document);
    return NULL;
}

// 256 and 256.0 are one value, whatever tool the file has been through.
static bool same_params(json_t *ours, const json_t *theirs) {
    const char *name;
    json_t *value;
    json_object_foreach (ours, name, value) {
        const json_t *other = json_object_get(theirs, name);
        bool same_number = json_is_number(value) && json_is_number(other) &&
                           json_number_value(value) == json_number_value(other);
        if (!same_number && !json_equal(value, other)) return false;
    }
    return json_object_size(ours) == json_object_size(theirs);
}

static const json_t *find_entry(const json_t *saved, const Result *result) {
    size_t index;
    const json_t *entry;
    json_array_foreach (json_object_get(saved, "results"), index, entry)
        if (str_is(json_get_str(entry, "name"), result->name) &&
            same_params(result->params, json_object_get(entry, "params")))
            return entry;
    return NULL;
}

static bool same_device(const json_t *device, const Result *result) {
    if (!result->on_gpu) return str_is(json_get_str(device, "kind"), "cpu");
    return str_is(json_get_str(device, "kind"), "gpu") &&
           str_is(json_get_str(device, "name"), result->device);
}

// Adds a line to `report`, and returns whether it tells of a regression.
static bool judge(const json_t *entry, const Result *result, double tolerance, Buf *report) {
    result_add_label(report, result);
    if (!result_is_timed(result)) {
        buf_puts(report, " was timed when saved, but cannot run now\n");
        return true;
    }
    bool gpu = result->gpu.count && saved_median(entry, "gpu") > 0;
    double before = saved_median(entry, gpu ? "gpu" : "wall");
    double now = result_samples_in(gpu, result)->summary.median;
    buf_printf(report, " is %s %s than saved: %s median %s, against %s\n",
               format_percent(now > before ? now / before - 1 : before / now - 1).text,
               now > before ? "slower" : "faster", gpu ? "GPU" : "wall",
               format_seconds_in(result->unit, now).text,
               format_seconds_in(result->unit, before).text);
    return now > before * (1 + tolerance);
}

bool saved_compare(const json_t *saved, const char *path, const ResultList *results,
                   double tolerance, Frontend *frontend, Failure *failure) {
    const json_t *device = json_object_get(saved, "device");
    if (!same_device(device, results->items)) {
        frontend_printf(frontend, STREAM_ERR,
                        "Not compared: %s is from a different device (%s, %s), and this is %s.\n",
                        path, json_get_str(device, "name").data, json_get_str(device, "kind").data,
                        results->items->device);
        return true;
    }
    Buf passed = {0}, failed = {0}, line = {0};
    size_t found = 0;
    vec_each (result, results) {
        const json_t *entry = find_entry(saved, result);
        bool regressed = entry && judge(entry, result, tolerance, &line);
        if (!entry && result_is_timed(result)) {
            result_add_label(&line, result);
            buf_puts(&line, " is not in the file\n");
        }
        found += entry != NULL;
        buf_add(regressed ? &failed : &passed, buf_str(&line));
        buf_free(&line);
    }
    if (!found) {
        failure_set(failure, FAILURE_FILE, "%s has no result named %s%s", path,
                    results->items->name,
                    *results->items->point ? " at any of these points" : " without a sweep");
    } else if (failed.len) {
        failure_set(failure, FAILURE_REGRESSION, "%sThe tolerance is %g%%, against %s.",
                    buf_text(&failed), 100 * tolerance, path);
    } else {
        buf_printf(&passed, "Within the tolerance of %g%%, against %s.", 100 * tolerance, path);
        page_show_text(frontend, buf_str(&passed));
    }
    bool acceptable = found && !failed.len;
    buf_free(&passed);
    buf_free(&failed);
    return acceptable;
}
