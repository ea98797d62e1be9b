// What %profile --counters adds to the output.
#pragma once

#include "analysis/profile.h"
#include "render/chart.h"

// Shows the tables, the advice and the roofline. Does nothing unless counters were asked for.
void counters_show(Frontend *frontend, const ProfileAnalysis *analysis);
// False when no kernel did enough arithmetic to have a place in it.
bool counters_roofline(Picture *picture, const CountedRows *rows, const Peaks *peaks);
