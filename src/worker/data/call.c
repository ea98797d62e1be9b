// The header passes arguments on as they came. Here numbers become sizes and strings become titles,
// each in order, and whatever a function cannot use is an error and not ignored.
#include "worker/data/call.h"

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

json_t *call_message(const Call *call, const char *kind, const char *note) {
    static const char *const text_keys[] = {"title", "x_label", "y_label"};
    json_t *message = json_pack("{ss ss}", "kind", kind, "note", note);
    for (size_t i = 0; i < countof(text_keys) && call->texts[i]; i++)
        json_object_set_new(message, text_keys[i], json_text(str_from(call->texts[i])));
    for (size_t flag = CUDACELL_HORIZONTAL; flag <= CUDACELL_GRAY; flag++)
        if (call->options[flag]) json_object_set_new(message, option_names[flag], json_true());
    return message;
}

// Gives the message the id that this cell's earlier display of the same function had.
static void address_in_place(const Call *call, json_t *message) {
    static json_t *shown; // the ids that the running job has used
    static size_t shown_job;
    if (!shown || shown_job != worker_job_number()) {
        json_decref(shown);
        shown = json_object();
        shown_job = worker_job_number();
    }
    char *id = alloc_printf("cudacell-%d-%zu-%s", (int)getpid(), shown_job, call->function);
    json_object_set_new(message, "id", json_string(id));
    json_object_set_new(message, "update", json_boolean(json_object_get(shown, id)));
    json_object_set_new(shown, id, json_true());
    free(id);
}

void call_show(const Call *call, json_t *message, Str payload) {
    if (call->options[CUDACELL_IN_PLACE]) address_in_place(call, message);
    Arena arena = {0};
    worker_show(
        &(WorkerMessage){MESSAGE_FIGURE, .figure = {interim_dump(&arena, message), payload}});
    arena_free(&arena);
}
