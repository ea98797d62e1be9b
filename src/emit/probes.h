// The code of the questions that compile/probe.h asks.
#pragma once

#include "compile/probe.h"
#include "emit/unit.h"
#include "source/preprocess.h"

// Code that leaves the macros of these headers, and of the automatic ones, defined.
void emit_macro_probe(const Includes *includes, const Toolchain *tools, CompilerInput *input);
// Code that preprocesses to the value of a test such as __has_builtin(argument), or to 0 if the
// compiler has no such test. With no argument, to whether it has.
void emit_test_probe(Str test, Str argument, Buf *out);
// Code for NVRTC, whose PTX lists the macros that nvcc would predefine.
void emit_predefined_probe(Target target, const Options *options, Buf *out);
// Appends the value of the constant, as a long double.
void emit_value_probe(const Unit *unit, const Item *constant, CompilerInput *input);
// Code that fails with an undeclared name, unless one of the host's headers declares `name`.
void emit_name_probe(const Includes *includes, Str name, bool uses_std, CompilerInput *input);
// Makes an error for each type, which holds SIZE_PROBE "<index, size, alignment>". A spelling that
// is no type makes another error, and does not hinder the rest.
void emit_size_probe(const Unit *unit, const Strs *types, Buf *out);
#define SIZE_PROBE "cudacell_size"
