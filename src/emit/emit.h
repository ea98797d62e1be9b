// The source text for each compiler. All generated C++ is written in this folder; what is the same
// for every cell is in include/cudacell/. docs/architecture.md shows an example.
#pragma once

#include "compile/toolchain.h"
#include "emit/unit.h"

// Each fills an input that is empty but for its labels.
void emit_for_host(const Unit *unit, const Toolchain *tools, CompilerInput *input);
void emit_for_nvrtc(const Unit *unit, CompilerInput *input);
// `host` and `device` are the two views of the same code.
void emit_for_nvcc(const Unit *host, const Unit *device, const Toolchain *tools,
                   CompilerInput *input);

// Code as it was typed, for a file of its own, in which errors name the place that it came from.
void emit_verbatim(Span code, Buf *out);

// Makes nvcc compile these instances of kernel templates, although no code launches them.
void emit_instances(StrList expressions, CompilerInput *input);

// What the host's header is when the notebook includes nothing.
Str emit_usual_header(void);
