// A chart or a table of a cell's data, reduced in the worker to what a picture can hold.
#pragma once

#include "protocol/codec.h"

typedef struct {
    Str json, payload;
} Figure;

void figure_code(Codec *codec, Figure *figure);
