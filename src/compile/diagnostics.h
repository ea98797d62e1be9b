// The compilers' messages, moved from the generated text to the user's own.
#pragma once

#include "compile/cause.h"
#include "compile/input.h"
#include "protocol/spelling.h"

typedef struct {
    bool is_error;
    bool from_device;
    Causes causes;
    const Token *token;   // NULL when it has no place in the user's text
    const Token *related; // the first other place that it names, such as an earlier definition
    Buf message;
    Buf notes; // whole lines
} Diagnostic;

typedef Vec(Diagnostic) Diagnostics;

// Reads the log of g++, NVRTC or nvcc. What another compiler said of the same line is not repeated.
void diagnostics_parse(Diagnostics *diagnostics, Str log, const CompilerInput *input,
                       bool from_device);
// Appends the place, the message, the line and a caret.
void diagnostic_render(Buf *out, const Diagnostic *diagnostic);
const Diagnostic *diagnostics_first_error(const Diagnostics *diagnostics);
void diagnostics_free(Diagnostics *diagnostics);
