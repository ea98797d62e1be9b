// What an instrument is asked to measure, and what it answers.
#pragma once

#include "base/json.h"
#include "protocol/codec.h"

typedef enum {
    INSTRUMENT_NONE,
    INSTRUMENT_TIME,
    INSTRUMENT_BENCHMARK,
    INSTRUMENT_PROFILE,
    INSTRUMENT_COUNT,
} InstrumentKind;

typedef struct {
    InstrumentKind instrument;
    Str json;
} MeasureRequest;

typedef struct {
    InstrumentKind instrument; // INSTRUMENT_NONE when nothing was measured
    Str json;
} Measurement;

void measure_request_code(Codec *codec, MeasureRequest *request);
void measurement_code(Codec *codec, Measurement *measurement);

// Takes the reference.
Str interim_dump(Arena *arena, json_t *value);
json_t *interim_load(Str text);
