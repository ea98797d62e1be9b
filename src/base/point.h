// Points in a plane, as charts and fits take them.
#pragma once

#include "base/arena.h"

typedef struct {
    double x, y;
} Point;

typedef List(Point) Points;
