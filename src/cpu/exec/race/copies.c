// The executor does a cp.async at once, but on a GPU it may land at any time until it is waited
// for. Its write is therefore recorded as in flight, which nothing is ordered after, not even its
// own thread. The wait turns it into an ordinary write by that thread.
#include "cpu/exec/race/state.h"

void race_start_copy(const Warp *warp, unsigned lane, const char *to, uint32_t size) {
    WarpOrder *order = &warp->block->races->warps[warp->index];
    vec_push(&order->copies, (Copy){.offset = (uint32_t)(to - warp->block->shared),
                                    .group = order->groups[lane],
                                    .size = (uint8_t)size,
                                    .lane = (uint8_t)lane});
}

void race_group_copies(const Warp *warp, const Instr *instr, uint32_t lanes) {
    BlockRaces *races = warp->block->races;
    WarpOrder *order = &races->warps[warp->index];
    if (!instr->inputs) each_bit(lane, lanes) order->groups[lane]++; // wait_all commits too
    if (instr->op == OP_CP_COMMIT) return;
    uint32_t spared = instr->inputs ? (uint32_t)warp_value(warp, instr->args[0], 0) : 0;
    size_t kept = 0;
    vec_each (copy, &order->copies) {
        if ((lanes >> copy->lane & 1) && order->groups[copy->lane] - copy->group > spared) {
            race_land(races, warp->index, copy, races->now);
            races->complete_copies -= copy->is_complete;
        } else {
            order->copies.items[kept++] = *copy;
        }
    }
    order->copies.len = kept;
}

void copies_track(Warp *warp, uint32_t lanes, const char *mbarrier) {
    BlockRaces *races = warp->block->races;
    WarpOrder *order = &races->warps[warp->index];
    vec_each (copy, &order->copies) {
        if (!(lanes >> copy->lane & 1) || copy->mbarrier) continue;
        copy->mbarrier = mbarrier;
        copy->time = races->now;
    }
}

void copies_complete(BlockRaces *races, const char *mbarrier) {
    for (unsigned warp = 0; warp < races->warp_count; warp++) {
        vec_each (copy, &races->warps[warp].copies) {
            if (copy->mbarrier != mbarrier || copy->is_complete) continue;
            copy->is_complete = true;
            races->complete_copies++;
        }
    }
}

// An mbarrier waits for all earlier copies of a thread, also those that another one tracks.
void copies_await(BlockRaces *races, const char *mbarrier) {
    for (unsigned warp = 0; races->complete_copies && warp < races->warp_count; warp++) {
        WarpOrder *order = &races->warps[warp];
        size_t ends[LANES] = {0}, kept = 0;
        for (size_t i = 0; i < order->copies.len; i++) {
            const Copy *copy = &order->copies.items[i];
            if (copy->mbarrier == mbarrier && copy->is_complete) ends[copy->lane] = i + 1;
        }
        for (size_t i = 0; i < order->copies.len; i++) {
            const Copy *copy = &order->copies.items[i];
            if (i < ends[copy->lane]) {
                race_land(races, warp, copy, copy->time);
                races->complete_copies -= copy->is_complete;
            } else {
                order->copies.items[kept++] = *copy;
            }
        }
        order->copies.len = kept;
    }
}
