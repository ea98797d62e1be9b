// Whether the notebook has managed memory. Asking CUPTI for migration costs a trace tens of
// milliseconds, so it asks only when there is something to migrate.
#pragma once

#include <driver_types.h>
#include <stdbool.h>

// The stand-in for cudaMallocManaged, in cells. A running trace follows migration from then on.
cudaError_t managed_allocate(void **pointer, size_t size, unsigned flags);
// A __managed__ variable was loaded.
void managed_note_variable(void);
bool managed_exists(void);
