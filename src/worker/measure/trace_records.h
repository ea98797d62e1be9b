// From CUPTI's activity records to events. Nothing here calls CUPTI, so it is tested on recorded
// input.
#pragma once

#include "worker/measure/trace.h"

#include <cupti.h>

typedef enum {
    RECORD_READ,
    RECORD_IGNORED, // it is of no use to a trace
    RECORD_UNTIMED, // device work that has not ended, or that CUPTI had no device memory to time
} RecordOutcome;

// cuptiGetCallbackName, or something that stands in for it.
typedef __typeof__(cuptiGetCallbackName) CallNamer;

// Sets `event` for RECORD_READ. Its name lasts until this thread's next call.
RecordOutcome trace_read_record(const CUpti_Activity *activity, CallNamer *name_call,
                                TraceEvent *event);
