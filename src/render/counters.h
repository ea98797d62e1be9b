// What %profile --counters adds, from the worker's "counted" list (worker/measure/counters.h).
#pragma once

#include "base/json.h"
#include "protocol/failure.h"
#include "render/chart.h"

// Gives each counted row of "kernels" its "counters", "counted_calls", "signature", and "lines" or
// "launch". Names must still be mangled.
void counters_attach(json_t *reply);
// The sum over "kernels" of "calls" or "counted_calls".
double counters_launches(const json_t *reply, const char *key);
// Shows the tables, the roofline and the advice, which is also added to "advice". Does nothing
// unless counters were asked for.
void counters_show(Frontend *frontend, json_t *reply, bool on_gpu);

// A warp of floats takes four sectors; a request that takes no more is never wasteful.
enum { SECTOR_BYTES = 32, COALESCED_SECTORS = 4 };

// The rest takes rows of "kernels", and `counter` their lines too. It is 0 if not counted.
double counter(const json_t *row, const char *key);
// A new list with a sentence for each fault, those of the slowest kernels first.
json_t *counters_advice(const json_t *rows, bool on_gpu);
// False when no kernel did enough arithmetic to have a place in it.
bool counters_roofline(Picture *picture, const json_t *rows, const json_t *peaks);
