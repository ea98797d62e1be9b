// The limits of a GPU, which rates are judged against.
#pragma once

#include "protocol/codec.h"

// 0 for what is unknown, which on the CPU executor is everything.
typedef struct {
    double bandwidth; // of DRAM, in bytes per second
    double flops;     // FP32 operations per second
    double cache;     // bytes of L2
} Peaks;

void peaks_code(Codec *codec, Peaks *peaks);
