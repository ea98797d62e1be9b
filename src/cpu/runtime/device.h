// The one device: its size, and the limits that a program can set.
#pragma once

#include "cpu/runtime/call.h"

enum {
    DEVICE_MAJOR = 8,
    DEVICE_CONSTANT_BYTES = 64 * 1024,
    DEVICE_MAX_BLOCK_Z = 64,
    DEVICE_MAX_GRID_YZ = 65535,
    DEVICE_DEFAULT_SHARED_BYTES = 48 * 1024, // for a block, unless its kernel opts in to more
    DEVICE_RESERVED_SHARED_BYTES = 1024,     // for each block
    DEVICE_ALIGNMENT = 512,                  // of allocations, their pitches, and textures
    DEVICE_TEXTURE_PITCH_ALIGNMENT = 32,
    DEVICE_MAX_LINEAR_TEXELS = 1 << 28,

    // For each multiprocessor.
    DEVICE_SHARED_BYTES = EXEC_MAX_SHARED_BYTES + DEVICE_RESERVED_SHARED_BYTES,
    DEVICE_RESIDENT_THREADS = 2048,
    DEVICE_RESIDENT_BLOCKS = 32,
};

size_t device_limit(enum cudaLimit limit);
// Needs no lock.
struct cudaDeviceProp device_properties(void);
