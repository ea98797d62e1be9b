// Whether a cell really put kernels into a graph. Its text cannot tell, as code such as
// `if (!made) { capture... } cudaGraphLaunch(exec, s);` does so only once.
#pragma once

#include <stdbool.h>

// The stand-in for a call that does so, or NULL for any other symbol.
void *graphs_stand_in(const char *symbol);
// Whether one was called since this was last asked.
bool graphs_take_filled(void);
// Ends the capture that a cell's last wait has broken, as it would keep later cells from loading.
void graphs_abandon_capture(void);
