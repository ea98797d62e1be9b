// From a kernel's addresses to the host's bytes, with the checks that are always on.
#pragma once

#include "cpu/exec/machine.h"

typedef enum { ACCESS_LOAD, ACCESS_STORE, ACCESS_ATOMIC } AccessKind;

// What one lane is about to do.
typedef struct {
    const Instr *instr;
    unsigned lane;
    AccessKind kind;
    Space space;
    uint64_t address;
    uint32_t size, align;
    const void *stored; // the bytes of a store, where they are known
} Access;

// The address that a lane computes from a register and an offset.
static inline uint64_t access_address(const Warp *warp, Ref base, int32_t offset, unsigned lane) {
    uint64_t address = warp_value(warp, base, lane) + (uint64_t)offset;
    return base & REF_WIDE ? address : (uint32_t)address;
}

// Values of 1, 2, 4 or 8 bytes, each with a single move.
static inline uint64_t access_read(const void *from, unsigned size) {
    uint16_t half = 0;
    uint32_t word = 0;
    uint64_t whole = 0;
    switch (size) {
    case 1: return *(const uint8_t *)from;
    case 2: memcpy(&half, from, 2); return half;
    case 4: memcpy(&word, from, 4); return word;
    default: memcpy(&whole, from, 8); return whole;
    }
}

static inline void access_write(void *to, uint64_t value, unsigned size) {
    switch (size) {
    case 1: memcpy(to, &value, 1); break;
    case 2: memcpy(to, &value, 2); break;
    case 4: memcpy(to, &value, 4); break;
    default: memcpy(to, &value, 8); break;
    }
}

static inline bool region_holds(const Region *region, uint64_t address, uint64_t size) {
    uint64_t offset = address - region->start;
    return offset < region->size && size <= region->size - offset;
}

// The region that `address` is in or near, without its window; an empty one when there is none.
// It lasts until the next call.
const Region *access_find_region(Warp *warp, const Instr *instr, Space space, uint64_t address,
                                 bool stores);
// Where the access goes, or NULL after a fault.
char *access_locate(Warp *warp, Access access);
// The same for the instruction's own address, with natural alignment.
char *access_locate_operand(Warp *warp, const Instr *instr, unsigned lane, AccessKind kind,
                            uint32_t size);
// The same for each of `lanes`.
bool access_locate_lanes(Warp *warp, const Instr *instr, uint32_t lanes, AccessKind kind,
                         uint32_t size, char *where[LANES]);
// Appends where an address lies: "at offset 128, just past the end of the shared array `tile`".
void access_describe(Warp *warp, Space space, uint64_t address, Buf *text);
// Appends what `size` bytes at an address are: "element 32 of tile, which has 32 floats".
void access_describe_element(Warp *warp, Space space, uint64_t address, size_t size, Buf *text);
// Runs the step of an ld, st or atom in the way that the race check needs.
bool access_run(Step *step, Warp *warp, const Instr *instr, uint32_t lanes);
// Any load or store, a lane at a time.
bool access_load(Warp *warp, const Instr *instr, uint32_t lanes);
bool access_store(Warp *warp, const Instr *instr, uint32_t lanes);
// How many of its `size` bytes a lane's cp.async takes from the source. The rest are zeros.
uint32_t access_copied_bytes(const Warp *warp, const Instr *instr, unsigned lane, uint32_t size);

// What an atomic or a reduction makes of the old value and its operands.
uint64_t atomic_combine(const Instr *instr, uint64_t old, uint64_t b, uint64_t c);

// Takes the window off a generic address, and gives the space that it stood for.
static inline Space access_split(Space space, uint64_t *address) {
    if (space == SPACE_SHARED) *address = (uint32_t)*address;
    if (space != SPACE_GENERIC) return space;
    uint64_t window = (*address >> WINDOW_BITS) - FIRST_WINDOW;
    if (window < SPACE_SHARED || window > SPACE_PARAM) return SPACE_GLOBAL;
    *address -= space_window((Space)window);
    return (Space)window;
}

static inline Region *access_remembered(const Warp *warp, const Instr *instr, bool stores) {
    return &warp->worker->regions[stores][instr->access_slot];
}
