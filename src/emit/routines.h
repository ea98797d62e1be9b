// The functions that the worker calls: a job's statements, and its instrument's expressions.
#pragma once

#include "emit/unit.h"

void routines_write(const Unit *unit, Text *text);
