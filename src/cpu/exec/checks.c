// Each byte of shared memory has a shadow: its last write, and its last reads by two different
// threads. Two accesses race when one is a write and nothing ordered them. Order is kept as the
// time at which each pair of warps last passed a barrier together, and each pair of a warp's lanes
// last met. An atomic read orders all that came before it, which is more than PTX promises, so
// that locks and mbarriers raise no false alarm.
#include "cpu/exec/checks.h"

typedef struct {
    const Instr *instr; // NULL for none
    const Program *program;
    uint64_t time;
    uint16_t thread;
    bool atomic;
} Touch;

typedef struct {
    Touch write, reads[2];
} Cell;

struct Shadow {
    uint64_t now;
    uint64_t barriers[MAX_WARPS][MAX_WARPS];
    uint64_t meetings[MAX_WARPS][LANES][LANES];
    uint64_t acquired[EXEC_MAX_BLOCK_THREADS];
    uint64_t block_began; // what is older belongs to an earlier block
    Cell cells[];
};

Shadow *shadow_new(const Run *run) {
    return alloc_zeroed(sizeof(Shadow) + run->shared_bytes * sizeof(Cell));
}

void shadow_reset(Shadow *shadow) {
    shadow->block_began = ++shadow->now;
}

void shadow_free(Shadow *shadow) {
    free(shadow);
}

static void stamp_pairs(uint64_t pairs[LANES][LANES], uint32_t members, uint64_t time) {
    each_bit(one, members) {
        for (int other = 0; other < LANES; other++)
            if (members >> other & 1) pairs[one][other] = time;
    }
}

void shadow_barrier(Shadow *shadow, uint32_t warps) {
    stamp_pairs(shadow->barriers, warps, ++shadow->now);
}

void shadow_meet(const Warp *warp, uint32_t lanes) {
    Shadow *shadow = warp->block->shadow;
    stamp_pairs(shadow->meetings[warp->index], lanes, ++shadow->now);
}

static bool conflicts(const Shadow *shadow, const Touch *earlier, const Touch *now) {
    unsigned a = earlier->thread, b = now->thread;
    uint64_t time = earlier->time;
    return time >= shadow->block_began && a != b && !(earlier->atomic && now->atomic) &&
           time >= shadow->barriers[a / LANES][b / LANES] && time >= shadow->acquired[b] &&
           (a / LANES != b / LANES || time >= shadow->meetings[a / LANES][a % LANES][b % LANES]);
}

static bool report_race(Warp *warp, const Access *access, const Touch *earlier, bool wrote) {
    if (finding_is_known(warp, access->instr, CHECK_RACES)) return true;
    Buf text = {0};
    buf_printf(&text, "has a race in shared memory: it %s ",
               access->kind == ACCESS_LOAD ? "read" : "wrote");
    access_describe_element(warp, SPACE_SHARED, access->address, access->size, &text);
    buf_puts(&text, "\nThread ");
    fault_describe_thread(warp->worker->run, earlier->thread, &text);
    buf_printf(&text, " %s it, with no %s between the two:", wrote ? "wrote" : "read",
               earlier->thread / LANES == warp->index ? "__syncthreads() or __syncwarp()"
                                                      : "__syncthreads()");
    fault_quote_line(earlier->program, earlier->instr->place, &text);
    bool goes_on = finding(warp, access->instr, access->lane, CHECK_RACES, "%s", buf_text(&text));
    buf_free(&text);
    return goes_on;
}

// Threads that all store the same value, as in `found = true`, don't race with each other.
static bool check_race(Warp *warp, const Access *access, const Cell *cell, const Touch *touch,
                       bool same_value) {
    const Shadow *shadow = warp->block->shadow;
    if (!same_value && conflicts(shadow, &cell->write, touch))
        return report_race(warp, access, &cell->write, true);
    for (size_t i = 0; access->kind != ACCESS_LOAD && i < countof(cell->reads); i++)
        if (conflicts(shadow, &cell->reads[i], touch))
            return report_race(warp, access, &cell->reads[i], false);
    return true;
}

// The older read that is kept is another warp's if possible: __syncwarp doesn't order that one.
static void record_read(Cell *cell, const Touch *touch) {
    const Touch *last = &cell->reads[0], *older = &cell->reads[1];
    bool older_is_better =
        older->time == touch->time && last->thread / LANES == touch->thread / LANES;
    if (last->thread != touch->thread && !older_is_better) cell->reads[1] = *last;
    cell->reads[0] = *touch;
}

static bool check_shared(Warp *warp, const Access *access, const char *bytes) {
    const Run *run = warp->worker->run;
    const Instr *instr = access->instr;
    Shadow *shadow = warp->block->shadow;
    Cell *cells = shadow->cells + (bytes - warp->block->shared);
    bool atomic = access->kind == ACCESS_ATOMIC || (instr->flags & FLAG_ATOMIC);
    Touch touch = {instr, warp->frame->function->program, shadow->now,
                   (uint16_t)(warp->index * LANES + access->lane), atomic};
    bool same_value = access->stored && memcmp(access->stored, bytes, access->size) == 0;
    for (Cell *cell = cells; cell < cells + access->size; cell++) {
        if (run_checks(run, CHECK_RACES) && !check_race(warp, access, cell, &touch, same_value))
            return false;
        if (access->kind == ACCESS_LOAD) {
            record_read(cell, &touch);
        } else {
            cell->write = touch;
        }
    }
    if (atomic && (instr->flags & FLAG_POLLS)) shadow->acquired[touch.thread] = ++shadow->now;
    return true;
}

bool shadow_check(Warp *warp, const Access *access, const Region *region) {
    if (region->space == SPACE_SHARED) {
        const LoadedKernel *entry = warp->worker->run->entry;
        const PtxVariable *variable =
            entry->shared.items[region - warp->block->shared_regions].variable;
        return variable == &entry->function->program->reserved_shared ||
               check_shared(warp, access, region->bytes + (access->address - region->start));
    }
    return true;
}
