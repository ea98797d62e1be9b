// Draws the figures that a worker sends.
#pragma once

#include "base/frontend.h"
#include "protocol/figure.h"

// The figure must be as its decoder leaves it: consistent, and with a NUL after each text.
void figure_show(Frontend *frontend, const Figure *figure);
