// What a quick look at a library's header shows. Conditions are not obeyed, so each list may hold
// more than a compiler would meet.
#pragma once

#include "source/include.h"

typedef enum {
    HEADER_HAS_DEVICE_CODE = 1,
    HEADER_HAS_KERNELS = 2, // or variables on the device
    HEADER_LAUNCHES = 4,
    HEADER_KNOWS_NVRTC = 8,
    HEADER_HAS_MAIN = 16,
    HEADER_NEEDS_HOST = 32,           // it includes a header that NVRTC cannot read
    HEADER_HAS_DEVICE_VARIABLES = 64, // that can change
    HEADER_HAS_GNU_LAYOUT = 128,      // an attribute of a class that NVRTC would ignore
    HEADER_ASKS_FOR_NVCC = 256,       // so g++ may read it differently
} HeaderTrait;

typedef struct {
    List(HeaderName) includes;
    StrList macros;      // that it defines
    StrList settings;    // the words in its conditions
    StrList words;       // of the rest, each once
    StrList classes;     // that it defines
    StrList prototypes;  // the names of functions that it declares with no body, outside classes
    StrList externs;     // the words of its extern declarations, without parameters
    StrList tables;      // its __constant__ variables that have a value
    Str first_namespace; // empty if there is none
    unsigned conditions, traits;
    uint64_t layouts; // a hash of the data members of its classes
} HeaderFacts;

// The result points only into the arena.
HeaderFacts header_facts_read(Str text, Arena *arena);
bool header_has_usual_ending(Str name);
