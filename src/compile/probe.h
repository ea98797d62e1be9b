// Questions to the compilers, for our preprocessor: it holds system headers back, and has no
// built-in macros of its own. Without them `#if CUDART_VERSION >= 11020` would silently be false.
// A question that cannot be answered sets the failure, and nothing of it is remembered.
#pragma once

#include "compile/compiler.h"

typedef struct {
    Compiler *compiler;
    const Options *options;
    Target target;
    Frontend *frontend;
    Failure *failure;
} Probe;

// nvcc preprocesses a file twice. Each listing is a series of "\n#define NAME VALUE".
typedef struct {
    Str host, device;
} MacroListings;

// What nvcc defines before it reads a file. Without nvcc, NVRTC compiles `nvrtc_code`, whose PTX
// must hold the definitions as lines that begin with PROBE_MARK.
MacroListings probe_predefined(const Probe *probe, Str nvrtc_code);
#define PROBE_MARK "// predefined: "

// What the host compiler defines before it reads a cell.
Str probe_host_predefined(const Probe *probe);
// Every macro that nvcc's two passes have after the input's code. Valid until the next call.
MacroListings probe_macros(const Probe *probe, MacroListings predefined,
                           const CompilerInput *input);
// The number that the host compiler's preprocessor makes of `code`. If `is_lasting`,
// only another compiler or other flags can change it.
long probe_number(const Probe *probe, Str code, bool is_lasting);

// All that the host compiler says about each text, however many errors it has. The two are compiled
// side by side. `said` gets the same order.
bool probe_errors(const Probe *probe, const Str texts[2], Str said[2]);

// What follows #define for the name, or nothing.
Str macro_listing_find(Str listing, Str name);
