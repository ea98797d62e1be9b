// What compute-sanitizer's log says.
#pragma once

#include "base/str.h"

typedef enum {
    SANITIZER_DID_NOT_CHECK,
    SANITIZER_FOUND_NOTHING,
    SANITIZER_FOUND_FAULTS,
} SanitizerVerdict;

// Appends the log to `report`, without its banner and its margin.
SanitizerVerdict sanitizer_log_read(Str log, Buf *report);
