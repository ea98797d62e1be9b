// Shuffles, votes, matches and reductions: the instructions in which a mask of lanes meets.
//
// Usually the lanes are on one path already. Otherwise they wait until all those named have come to
// an instruction of the same kind with the same mask, or have exited. They may be in different
// branches or calls, so operands are gathered from each path, and results scattered back.
#include "cpu/exec/number.h"
#include "cpu/exec/ops.h"
#include "cpu/exec/race/race.h"
#include "cpu/exec/sync.h"
#include "cpu/exec/undefined.h"

static uint32_t partners(const Exchange *x, unsigned lane, uint32_t lanes) {
    return (uint32_t)x->members[lane] & lanes;
}

static void meet(const Instr *instr, uint32_t lanes, Exchange *x) {
    (void)instr, (void)lanes, (void)x;
}

static void shuffle(const Instr *instr, uint32_t lanes, Exchange *x) {
    each_bit(lane, lanes) {
        int self = (int)lane, amount = x->in[1][lane] & 31, segment = x->in[2][lane] >> 8 & 31;
        int bound = (self & segment) | (int)(x->in[2][lane] & 31 & ~segment);
        int source = instr->mode == MODE_UP     ? self - amount
                     : instr->mode == MODE_DOWN ? self + amount
                     : instr->mode == MODE_BFLY ? self ^ amount
                                                : (self & segment) | (amount & ~segment);
        bool valid = instr->mode == MODE_UP ? source >= bound : source <= bound;
        if (!valid) source = self;
        x->out[0][lane] = lanes >> source & 1 ? x->in[0][source] : 0;
        x->out[1][lane] = valid;
        x->sources[lane] = (uint8_t)source;
    }
}

static void vote(const Instr *instr, uint32_t lanes, Exchange *x) {
    uint32_t ballot = 0;
    each_bit(lane, lanes) ballot |= (uint32_t)(x->in[0][lane] & 1) << lane;
    each_bit(lane, lanes) {
        uint32_t voters = partners(x, lane, lanes), yes = ballot & voters;
        x->out[0][lane] = instr->mode == MODE_ALL   ? yes == voters
                          : instr->mode == MODE_ANY ? yes != 0
                          : instr->mode == MODE_UNI ? yes == voters || yes == 0
                                                    : yes;
    }
}

static void match(const Instr *instr, uint32_t lanes, Exchange *x) {
    each_bit(lane, lanes) {
        uint32_t same = 0, all = partners(x, lane, lanes);
        for (int other = 0; other < LANES; other++)
            same |= (uint32_t)((all >> other & 1) && x->in[0][other] == x->in[0][lane]) << other;
        x->out[0][lane] = instr->mode == MODE_ANY || same == all ? same : 0;
        x->out[1][lane] = same == all;
    }
}

static void reduce(const Instr *instr, uint32_t lanes, Exchange *x) {
    uint32_t reduced = 0;
    uint64_t result = 0;
    each_bit(lane, lanes) {
        uint32_t group = partners(x, lane, lanes) | 1U << lane;
        if (group != reduced) {
            result = x->in[0][lane];
            for (uint32_t rest = group & ~(1U << lane); rest; rest &= rest - 1)
                result = atomic_combine(instr, result, x->in[0][__builtin_ctz(rest)], 0);
            reduced = group;
        }
        x->out[0][lane] = result;
    }
}

Collective *collective_find(const Instr *instr) {
    switch (instr->op) {
    case OP_SYNCWARP: return meet;
    case OP_SHFL: return instr->mode ? shuffle : NULL;
    case OP_VOTE: return instr->mode ? vote : NULL;
    case OP_MATCH: return instr->mode ? match : NULL;
    case OP_REDUX: return instr->mode && (TYPES_32 >> instr->type & 1) ? reduce : NULL;
    default: return NULL;
    }
}

static Ref members_ref(const Instr *instr) {
    return instr_input(instr, instr->inputs - 1U);
}

uint32_t collective_members(const Warp *warp, const Instr *instr, uint32_t lanes) {
    uint32_t members = 0;
    each_bit(lane, lanes) members |= (uint32_t)warp_value(warp, members_ref(instr), lane);
    return members & warp->live;
}

static void compute(const Warp *warp, const Instr *instr, uint32_t lanes, Exchange *x) {
    x->members = x->in[instr->inputs - 1];
    ((Collective *)instr->run)(instr, lanes, x);
    if (!warp->block->races || instr->op != OP_SYNCWARP) return;
    each_bit(lane, lanes) {
        uint32_t group = partners(x, lane, lanes);
        if ((group & -group) == 1U << lane) race_meet(warp, (uint32_t)x->members[lane]);
    }
}

// For one path's `lanes`, of all that are `present`. After a fault here the launch ends with the
// turn.
static void scatter(Warp *warp, const Instr *instr, uint32_t lanes, uint32_t present,
                    const Exchange *x) {
    if (warp->worker->checks & CHECK_SYNC) sync_check_members(warp, instr, lanes, x->members);
    if (warp->block->undefined && instr->op == OP_SHFL)
        undefined_shuffle(warp, instr, lanes, present, x);
    for (unsigned i = 0; i < instr->outputs; i++)
        warp_write(warp, instr->args[i], lanes, x->out[i]);
}

void collective_run(Warp *warp, const Instr *instr, uint32_t lanes) {
    if (instr->op == OP_SYNCWARP && !warp->worker->checks) return;
    Exchange x;
    for (unsigned i = 0; i < instr->inputs; i++)
        warp_read(warp, instr_input(instr, i), x.in[i]);
    compute(warp, instr, lanes, &x);
    scatter(warp, instr, lanes, lanes, &x);
}

static bool waits_at_kind(const Path *path, const Instr *kind) {
    return path->state == PATH_AT_SYNC && path->pc->run == kind->run &&
           path->pc->mode == kind->mode;
}

// Reads the operands of all lanes that wait at an instruction like `kind`, and returns those lanes.
static uint32_t gather(Warp *warp, const Instr *kind, Exchange *x) {
    uint32_t waiting = 0;
    for (const Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (!waits_at_kind(path, kind)) continue;
        warp_enter(warp, path->frame);
        for (unsigned i = 0; i < kind->inputs; i++) {
            Ref input = instr_input(path->pc, i);
            each_bit(lane, path->lanes) x->in[i][lane] = warp_value(warp, input, lane);
        }
        waiting |= path->lanes;
    }
    return waiting;
}

static uint32_t complete_groups(const Warp *warp, uint32_t waiting, const uint64_t *members) {
    uint32_t complete = 0;
    each_bit(lane, waiting) {
        uint32_t needed = (uint32_t)members[lane] & warp->live;
        bool agreed = !(needed & ~waiting);
        for (uint32_t rest = needed; agreed && rest; rest &= rest - 1)
            agreed = ((uint32_t)members[__builtin_ctz(rest)] & warp->live) == needed;
        complete |= (uint32_t)agreed << lane;
    }
    return complete;
}

static bool resolve_kind(Warp *warp, const Instr *kind) {
    Exchange x;
    uint32_t ready = complete_groups(warp, gather(warp, kind, &x), x.in[kind->inputs - 1]);
    if (!ready) return false;
    compute(warp, kind, ready, &x);
    Path before[LANES];
    uint32_t count = warp->path_count;
    memcpy(before, warp->paths, count * sizeof(Path));
    warp->path_count = 0;
    for (Path *path = before; path < before + count; path++) {
        uint32_t moving = path->lanes & ready;
        if (moving) {
            warp_enter(warp, path->frame);
            scatter(warp, path->pc, moving, ready, &x);
            warp_park(warp, (Path){path->pc + 1, path->frame, moving, 0, PATH_READY});
        }
        path->lanes &= ~ready;
        warp_park(warp, *path);
    }
    return true;
}

void collective_resolve(Warp *warp) {
    for (uint32_t i = 0; i < warp->path_count;) {
        Path *path = &warp->paths[i++];
        if (path->state != PATH_AT_SYNC) continue;
        if (path->pc->dispatch == DISPATCH_WHOLE_WARP) {
            if (path->lanes == warp->live) path->state = PATH_READY;
        } else if (resolve_kind(warp, path->pc)) {
            i = 0;
        }
    }
}
