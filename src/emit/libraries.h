// What each compiler is given of the libraries (source/library.h) that a unit includes.
#pragma once

#include "emit/unit.h"

// For the host compiler or nvcc. False if the unit goes without that library.
bool libraries_write_host(const Unit *unit, const Include *include, Text *text);
// For NVRTC: those that it can read and that the code uses, and stand-ins for the others.
void libraries_write_device(const Unit *unit, Buf *includes, Buf *declarations);
bool libraries_have_namespace(const Unit *unit, Str name);
bool libraries_in_use_have(const Unit *unit, HeaderTrait trait);
// Whether the unit uses a library that g++ lays out differently than nvcc.
bool libraries_in_use_need_nvcc(const Unit *unit);
// Whether host code may write a __constant__ that a library has given a value.
bool libraries_table_may_be_written(const Unit *unit);
