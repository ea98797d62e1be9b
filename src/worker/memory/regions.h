// What an address belongs to, and what the user calls that.
#pragma once

#include "base/str.h"
#include "worker/memory/blocks.h"

// The block, notebook variable or global that holds it. This does not call the CUDA runtime.
bool region_find(const void *address, Block *found);
// What the runtime takes it for: BLOCK_HOST for all that it does not know.
BlockKind region_ask_kind(const void *address);
// "device memory", "pinned memory" and so on.
const char *region_kind_name(BlockKind kind);
// Appends its variable's name, or that of one that points to it. False when there is none.
bool region_add_name(Buf *out, Block region);
// Appends that, or else "a buffer in device memory".
void region_describe(Buf *out, Block region);
// Whether the bytes there are a pointer to some block, as after a stray &.
bool region_holds_pointer(Block region);
