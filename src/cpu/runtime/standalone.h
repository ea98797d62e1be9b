// A program that was linked with this library has no host to ask for its faults.
#pragma once

#include "cpu/runtime/api.h"

void standalone_end(void);
// Prints the report at once, as the program may abort next. It does nothing after standalone_end.
void standalone_report(cudaError_t error, const char *report);
