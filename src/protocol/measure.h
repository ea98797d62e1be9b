// What an instrument is asked to measure, and what it answers.
#pragma once

#include "protocol/benchmark.h"
#include "protocol/profile.h"

typedef enum {
    INSTRUMENT_NONE,
    INSTRUMENT_TIME,
    INSTRUMENT_BENCHMARK,
    INSTRUMENT_PROFILE,
    INSTRUMENT_COUNT,
} InstrumentKind;

typedef struct {
    InstrumentKind instrument; // names the member; %time needs none
    union {
        BenchmarkRequest benchmark;
        ProfileRequest profile;
    };
} MeasureRequest;

// Seconds from the start of one run.
typedef struct {
    double wall; // until the device was done
    double host; // until the code returned
} TimeReply;

typedef struct {
    InstrumentKind instrument; // names the member; INSTRUMENT_NONE when nothing was measured
    union {
        BenchmarkReply benchmark;
        TimeReply time;
        Profile profile;
    };
} Measurement;

void measure_request_code(Codec *codec, MeasureRequest *request);
void measurement_code(Codec *codec, Measurement *measurement);
