// CUDA's allocations.
#pragma once

#include <stdbool.h>

// Whether the address is in one of those that the cells freed last.
bool allocations_freed_lately(const void *address);
