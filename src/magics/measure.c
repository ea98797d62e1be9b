// %profile, which runs code once, as a cell would, under an instrument.
#include "magics/measure.h"

#include "magics/counted_source.h"
#include "magics/path.h"
#include "protocol/spelling.h"
#include "render/counters.h"
#include "render/profile.h"
#include "render/saved.h"
#include "render/timeline.h"

#include <regex.h>

bool measure_code(MagicCall *call, Span *code) {
    Str extra = str_trim(span_text(call->rest));
    if (call->is_cell && extra.len)
        return magic_usage_error(call, "unexpected '%.*s'; the code goes on the lines below",
                                 STR_ARG(extra));
    *code = call->is_cell ? call->body : call->rest;
    return str_trim(span_text(*code)).len || magic_usage_error(call, "there is no code to measure");
}

const char *measure_path(MagicCall *call, const char *option) {
    const GivenOption *given = magic_option(call, option);
    return given ? magic_expand_home(call, given->value.data) : NULL;
}

// `reply` is a new reference or NULL, whatever is returned.
static bool run_once(MagicCall *call, json_t **reply, Buf *attachment) {
    Job job = {.flags = call->flags, .arena = call->arena, .events = attachment};
    *reply = NULL;
    if (!measure_code(call, &job.code)) return false;
    const GivenOption *kernel = magic_option(call, "--kernel");
    job.measure = (MeasureRequest){
        INSTRUMENT_PROFILE,
        .profile = interim_dump(
            call->arena, json_pack("{sb so*}", "counters", magic_option(call, "--counters") != NULL,
                                   "kernel", kernel ? json_text(kernel->value) : NULL))};
    Measurement measured;
    bool succeeded = engine_run(call->engine, call->execution, &job, &measured);
    if (measured.instrument == INSTRUMENT_PROFILE) *reply = interim_load(measured.profile);
    return succeeded;
}

static void name_kernels(json_t *kernels) {
    size_t index;
    json_t *kernel;
    json_array_foreach (kernels, index, kernel) {
        Buf name = {0};
        kernel_spell(&name, json_get_str(kernel, "name"));
        json_object_set_new(kernel, "name", json_text(buf_str(&name)));
        buf_free(&name);
    }
}

static bool check_kernel_option(MagicCall *call) {
    const GivenOption *given = magic_option(call, "--kernel");
    if (!given) return true;
    if (!magic_option(call, "--counters"))
        return magic_usage_error(call, "--kernel selects the kernels for --counters; give both");
    regex_t pattern;
    int error = regcomp(&pattern, given->value.data, REG_EXTENDED | REG_NOSUB);
    if (!error) {
        regfree(&pattern);
        return true;
    }
    char reason[100];
    regerror(error, &pattern, reason, sizeof reason);
    return magic_usage_error(call, "--kernel '%s' is not a regular expression: %s",
                             given->value.data, reason);
}

static bool run_profile(MagicCall *call) {
    if (!check_kernel_option(call)) return false;
    const DeviceInfo *device = engine_device(call->engine, call->execution);
    if (!device) return false;
    bool on_gpu = device->is_gpu;
    const char *device_name = arena_str(call->arena, str_from(device->name)).data;
    const char *path = measure_path(call, "--json"), *trace_path = measure_path(call, "--trace");
    json_t *reply = NULL;
    Buf events = {0};
    bool succeeded = run_once(call, &reply, &events);
    Timeline timeline = timeline_read(&events, reply, on_gpu, kernel_spell);
    if (reply && (succeeded || call->execution->frontend->interrupted)) {
        counters_attach(reply);
        name_kernels(json_object_get(reply, "kernels"));
        name_kernels(json_object_get(reply, "counted"));
        // Replayed launches run one at a time, which is no fault of the program's.
        bool replayed = on_gpu && counters_launches(reply, "counted_calls") > 0;
        json_object_set_new(reply, "advice", replayed ? json_array() : timeline_advice(&timeline));
        timeline_show(call->execution->frontend, &timeline);
        profile_show(call->execution->frontend, reply, on_gpu);
        counters_show(call->execution->frontend, reply, on_gpu);
        counted_source_show(call->engine, call->execution->frontend,
                            json_object_get(reply, "counted"));
    }
    if (reply && succeeded && path)
        succeeded =
            saved_write(path, profile_json(reply, device_name, on_gpu), call->execution->failure);
    if (reply && succeeded && trace_path)
        succeeded = timeline_save(&timeline, trace_path, device_name, call->execution->failure);
    timeline_free(&timeline);
    buf_free(&events);
    json_decref(reply);
    return succeeded;
}

const Magic magic_profile = {
    .name = "profile",
    .forms = MAGIC_LINE | MAGIC_CELL,
    .usage = "STATEMENT",
    .help = "Run once, and show a timeline, tables of kernels, transfers and ranges, and advice.\n"
            "Variables last, as in any cell.",
    .options =
        (const MagicOption[]){
            {"--counters", NULL,
             "Also count each kernel's memory requests, conflicts and branches."},
            {"--kernel", "REGEX", "Count only the kernels whose names match."},
            {"--json", "FILE", "Save the tables."},
            {"--trace", "FILE", "Save the timeline, for Perfetto."},
            {0},
        },
    .run = run_profile,
};
