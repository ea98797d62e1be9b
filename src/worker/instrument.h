// Instruments run a cell's code in the worker and measure it.
#pragma once

#include "protocol/measure.h"

// The built code of a job (engine/engine.h). A fault in any of these leaves by a long jump.
typedef struct {
    void (*run)(size_t times); // loops inside the compiled code; a program's main counts as one
    void (*setup)(void);       // NULL when the job has none, as is `check`
    bool (*check)(void);
    double (*value)(size_t index);
    size_t value_count;
} Subject;

typedef struct {
    // Returns the reply to the magic, as a new reference. The worker synchronises afterwards.
    json_t *(*measure)(const json_t *request, const Subject *subject);
    // Undoes what `measure` had set up when a fault or an interrupt jumped out of it. Returns a
    // reply with what was measured so far, or NULL. Absent when there is nothing to undo.
    json_t *(*abandon)(void);
} Instrument;

// NULL for INSTRUMENT_NONE.
const Instrument *instrument_find(InstrumentKind kind);
