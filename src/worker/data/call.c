// The header passes arguments on as they came. Here numbers become sizes and strings become titles,
// each in order, and whatever a function cannot use is an error and not ignored.
#include "worker/data/call.h"

#include "base/map.h"
#include "worker/measure/device.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

static const char *const option_names[CUDACELL_ARGUMENT_KINDS] = {
    [CUDACELL_LABELS] = "labels",
    [CUDACELL_BINS] = "bins",
    [CUDACELL_TOP] = "top",
    [CUDACELL_RANGE] = "range",
    [CUDACELL_TOLERANCE] = "tolerance",
    [CUDACELL_CHANNELS] = "rgb or rgba",
    [CUDACELL_HORIZONTAL] = "horizontal",
    [CUDACELL_POINTS] = "points",
    [CUDACELL_LOG_X] = "log_x",
    [CUDACELL_LOG_Y] = "log_y",
    [CUDACELL_GRAY] = "gray",
    [CUDACELL_IN_PLACE] = "in_place",
};

void call_end(const Call *call) {
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].owns_data) free((void *)call->arguments[i].data);
}

void call_fail(const Call *call, const char *format, ...) {
    char reason[256];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    call_end(call);
    worker_fail(FAILURE_USAGE, "cudacell::%s: %s", call->function, reason);
}

static void add_size(Call *call, Signature signature, double size) {
    if (call->size_count == signature.max_sizes) call_fail(call, "too many numbers");
    if (!(size >= 0 && size < 1e15 && size == floor(size)))
        call_fail(call, "%g is not a possible size", size);
    call->sizes[call->size_count++] = (size_t)size;
}

static void add_option(Call *call, Signature signature, const Argument *option) {
    const double *numbers = option->numbers;
    const char *name = option_names[option->kind];
    if (!(signature.options & 1U << option->kind)) call_fail(call, "it has no option %s", name);
    if ((option->kind == CUDACELL_BINS || option->kind == CUDACELL_TOP) && !(numbers[0] >= 1))
        call_fail(call, "%s must be at least 1", name);
    if (option->kind == CUDACELL_RANGE &&
        !(numbers[0] < numbers[1] && isfinite(numbers[1] - numbers[0])))
        call_fail(call, "range needs two finite numbers, the lower first");
    if (option->kind == CUDACELL_TOLERANCE && !(numbers[0] >= 0 && numbers[1] >= 0))
        call_fail(call, "a tolerance cannot be negative");
    call->options[option->kind] = option;
}

Call call_begin(Signature signature, const Argument *arguments, size_t count) {
    Call call = {.function = signature.function, .arguments = arguments, .argument_count = count};
    for (const Argument *argument = arguments; argument < arguments + count; argument++) {
        if (argument->kind == CUDACELL_VALUES) {
            if (call.value_count == signature.max_values)
                call_fail(&call, "too many arrays; it takes at most %zu", signature.max_values);
            call.values[call.value_count++] = argument;
        } else if (argument->kind == CUDACELL_FRACTION && signature.options & OPTION(TOLERANCE) &&
                   argument->numbers[0] < 1) {
            if (argument->numbers[0] < 0) call_fail(&call, "a tolerance cannot be negative");
            call.options[CUDACELL_TOLERANCE] = argument;
        } else if (argument->kind == CUDACELL_INTEGER || argument->kind == CUDACELL_FRACTION) {
            add_size(&call, signature, argument->numbers[0]);
        } else if (argument->kind == CUDACELL_TEXT) {
            if (call.text_count == countof(call.texts))
                call_fail(&call, "too many strings; it takes a title and two axis labels");
            call.texts[call.text_count++] = argument->text;
        } else {
            add_option(&call, signature, argument);
        }
    }
    if (arguments[0].kind != CUDACELL_VALUES) call_fail(&call, "the data must come first");
    if (!device_wait()) call_fail(&call, "the data cannot be read after the device's fault");
    return call;
}

size_t call_count(const Call *call, const Argument *values) {
    if (call->size_count) return call->sizes[0] * values->lanes;
    if (values->count == CUDACELL_UNKNOWN_COUNT) call_fail(call, "a pointer needs a count");
    return values->count;
}

static Str text_at(const Call *call, size_t index) {
    return str_from(call->texts[index] ? call->texts[index] : "");
}

Figure call_figure(const Call *call, FigureKind kind, const char *note) {
    return (Figure){.kind = kind,
                    .title = text_at(call, 0),
                    .note = str_from(note),
                    .x = {text_at(call, 1), .log = call->options[CUDACELL_LOG_X]},
                    .y = {text_at(call, 2), .log = call->options[CUDACELL_LOG_Y]}};
}

// Whether the running job has shown this function's figure in place before. It now has.
static bool is_shown_again(const Call *call) {
    static Map shown; // by the function's name
    static size_t shown_job;
    if (shown_job != worker_job_number()) map_free(&shown);
    shown_job = worker_job_number();
    bool again = map_get(&shown, str_from(call->function));
    map_put(&shown, str_from(call->function), &shown);
    return again;
}

void call_show(const Call *call, Figure figure) {
    Buf id = {0};
    if (call->options[CUDACELL_IN_PLACE]) {
        buf_printf(&id, "cudacell-%d-%zu-%s", (int)getpid(), worker_job_number(), call->function);
        figure.id = buf_str(&id);
        figure.is_update = is_shown_again(call);
    }
    worker_show(&(WorkerMessage){MESSAGE_FIGURE, .figure = figure});
    buf_free(&id);
}
