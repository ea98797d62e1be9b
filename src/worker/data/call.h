// One call of a cudacell:: function, with its arguments sorted by meaning.
#pragma once

#include "base/alloc.h"
#include "include/cudacell/data.h"
#include "protocol/figure.h"

typedef struct cudacell_argument Argument;

enum { CALL_MAX_VALUES = FIGURE_MAX_SERIES };

typedef struct {
    const char *function;
    const Argument *arguments;
    size_t argument_count;
    const Argument *values[CALL_MAX_VALUES];
    size_t value_count;
    size_t sizes[2]; // the count, or the two sides
    size_t size_count;
    const char *texts[3]; // the title and the labels of x and y
    size_t text_count;
    const Argument *options[CUDACELL_ARGUMENT_KINDS]; // by kind; NULL when absent
} Call;

#define OPTION(name) (1U << CUDACELL_##name)

typedef struct {
    const char *function;
    size_t max_values, max_sizes;
    unsigned options; // OPTION(...) of each that it takes
} Signature;

// Fails the cell when the arguments don't suit the function. Waits for the device.
Call call_begin(Signature signature, const Argument *arguments, size_t count);
// How many of `values` the call means: its count, or all of a container.
size_t call_count(const Call *call, const Argument *values);
// A figure with the call's titles and logarithmic axes, and nothing to draw yet. It borrows `note`.
Figure call_figure(const Call *call, FigureKind kind, const char *note);
// Sends the figure to the kernel process, in place if the call asks for that.
void call_show(const Call *call, Figure figure);
// Frees what the arguments own.
void call_end(const Call *call);
// Ends the call and fails the cell, naming the function.
_Noreturn void call_fail(const Call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
