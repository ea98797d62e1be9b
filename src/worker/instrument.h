// Instruments run a cell's code in the worker and measure it.
#pragma once

#include "protocol/measure.h"

// The built code of a job (engine/engine.h). A fault in any of these leaves by a long jump.
typedef struct {
    void (*run)(size_t times); // loops inside the compiled code; a program's main counts as one
    void (*setup)(void);       // NULL when the job has none, as is `check`
    bool (*check)(void);
    double (*value)(size_t index);
} Subject;

typedef struct {
    // Sets the measurement as its last step, so that a fault leaves it zeroed. What that points to
    // lives in the arena. The worker synchronises afterwards.
    void (*measure)(const MeasureRequest *request, const Subject *subject, Arena *arena,
                    Measurement *measurement);
    // Undoes what `measure` had set up when a fault or an interrupt jumped out of it, and sets the
    // measurement to what it had so far, if anything. Absent when there is nothing to undo.
    void (*abandon)(Arena *arena, Measurement *measurement);
} Instrument;

// NULL for INSTRUMENT_NONE.
const Instrument *instrument_find(InstrumentKind kind);
