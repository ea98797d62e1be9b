// The events of a profile, as they travel from the worker to the kernel: all the records by start
// time, and then their names, each ending in a NUL.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    TRACE_KERNEL,
    TRACE_COPY,
    TRACE_MEMSET,
    TRACE_MIGRATION, // of managed memory
    TRACE_CALL,      // of the runtime or driver API
    TRACE_RANGE,     // NVTX, as is a mark
    TRACE_MARK,
} TraceKind;

static inline bool trace_kind_is_work(TraceKind kind) {
    return kind <= TRACE_MIGRATION;
}

typedef struct {
    uint64_t start, end; // nanoseconds since the profile began
    uint64_t issued;     // when the host asked for device work, if `thread` is not 0
    uint32_t name;       // its index among the names
    uint32_t thread;     // the host thread; for device work, the one that issued it, or 0
    uint32_t stream;
    uint8_t kind;     // a TraceKind
    uint8_t in_graph; // the work is a node of a graph
    uint8_t pageable; // the copy is to or from pageable memory
    union {
        struct {
            uint32_t grid[3], block[3];
        } kernel;
        uint64_t bytes;
        uint32_t color; // of a range or mark, as ARGB; 0 for none
    };
} Activity;
