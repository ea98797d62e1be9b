// Draws the figures that a worker sends.
#pragma once

#include "base/frontend.h"
#include "protocol/figure.h"

void figure_show(Frontend *frontend, const Figure *figure);
