// What fits on the device. These wait for ptxas only when the answer is not plain without it.
#pragma once

#include "cpu/runtime/binary.h"

// Whether a block of `threads` has registers enough.
bool function_has_registers_for(Function *function, unsigned threads);
// Whether the multiprocessors can hold all these blocks at once.
bool function_can_keep_resident(Function *function, uint64_t blocks, unsigned threads,
                                size_t dynamic_shared_bytes);
