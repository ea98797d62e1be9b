// What NVIDIA's assembler, ptxas, says about a kernel.
#pragma once

#include "cpu/runtime/call.h"

typedef struct {
    unsigned registers; // of each thread; 0 if it gave no number
    char *refusal;      // a report for the caller to free, or NULL
} Assembled;

// `register_limit` is that of -maxrregcount, or 0. The answer is empty where there is no ptxas, and
// after an interrupt.
Assembled assembler_ask(const Kernel *kernel, unsigned register_limit);
