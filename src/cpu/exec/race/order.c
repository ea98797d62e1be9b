// Which accesses happen before which, by CUDA's memory model.
//
// Each block has a clock, and an access carries its time. Most kernels need only two more numbers:
// the time of the block's last barrier, and of the warp's last __syncwarp(). All else uses views.
//
//     data = 1;                 while (atomicAdd(&flag, 0) == 0) {}
//     __threadfence();          __threadfence();
//     atomicExch(&flag, 1);     use(data);
//
// The fence on the left notes the thread's past. The write to `flag` leaves that past at the flag's
// address. The read on the right is offered it, and the second fence accepts the offer. A narrower
// scope anywhere keeps the past within the block. A barrier pools what its threads know.
//
// Three rules follow CUDA's practice where it differs from the letter of the model:
// - Reading a flag orders the reader's volatile and atomic accesses without a second fence.
// - Drawing a ticket with atomicAdd or atomicInc orders all of them, as in NVIDIA's sample where
// the
//   last block to finish adds up the results of the others.
// - A lock that is taken with atomicCAS needs a fence after it, whatever it guards. A thread that
//   has none passes on nothing from inside the lock, so it is found even when it goes first.
#include "cpu/exec/number.h"
#include "cpu/exec/race/state.h"

#include <sys/param.h>

typedef struct {
    const char *word;
    View *view;
} Flag;

static BlockRaces *races_of(const Warp *warp) {
    return warp->block->races;
}

static WarpOrder *order_of(const Warp *warp) {
    return &races_of(warp)->warps[warp->index];
}

static ThreadOrder *threads_of(const Warp *warp) {
    WarpOrder *order = order_of(warp);
    races_of(warp)->has_views = true;
    if (!order->threads) order->threads = alloc_zeroed(LANES * sizeof(ThreadOrder));
    return order->threads;
}

static uint32_t lanes_of(const Warp *warp) {
    return (uint32_t)low_bits(warp->worker->run->threads - warp->index * LANES);
}

static Scope scope_of(const Instr *instr) {
    return instr->order & ORDER_IN_BLOCK ? SCOPE_BLOCK : SCOPE_DEVICE;
}

// Returns a time that is later than all of the block's accesses so far.
static uint32_t tick(BlockRaces *races) {
    if (!clock_has_run_out(races)) races->now++;
    return races->now;
}

// ---- Knowledge

static void knowledge_add(Knowledge *to, const Knowledge *from) {
    for (int kind = 0; kind < VIEW_KINDS; kind++)
        view_add(&to->views[kind], from->views[kind]);
}

static void knowledge_clear(Knowledge *knowledge) {
    for (int kind = 0; kind < VIEW_KINDS; kind++)
        view_clear(&knowledge->views[kind]);
}

bool order_knows(const Warp *warp, unsigned lane, ViewKind kind, Touch touch) {
    const BlockRaces *races = races_of(warp);
    const WarpOrder *order = order_of(warp);
    uint32_t block = touch_block(races, touch), time = touch_time(races, touch);
    unsigned thread = touch_thread(touch);
    return view_holds(races->knows.views[kind], block, thread, time) ||
           view_holds(order->knows.views[kind], block, thread, time) ||
           (order->threads &&
            view_holds(order->threads[lane].knows.views[kind], block, thread, time));
}

static void teach(const Warp *warp, uint32_t lanes, ViewKind kind, View *view) {
    if (!view) return;
    races_of(warp)->has_views = true;
    if (lanes == lanes_of(warp)) {
        view_add(&order_of(warp)->knows.views[kind], view);
        return;
    }
    ThreadOrder *threads = threads_of(warp);
    each_bit(lane, lanes) view_add(&threads[lane].knows.views[kind], view);
}

// Adds the views of one kind that any of `lanes` has. With no lanes, those that all have.
static void collect(const Warp *warp, uint32_t lanes, ViewKind kind, View **into) {
    const WarpOrder *order = order_of(warp);
    view_add(into, races_of(warp)->knows.views[kind]);
    view_add(into, order->knows.views[kind]);
    each_bit(lane, order->threads ? lanes : 0)
        view_add(into, order->threads[lane].knows.views[kind]);
}

// Adds all that comes before this point in any of `lanes`.
static void collect_present(const Warp *warp, uint32_t lanes, View **into) {
    BlockRaces *races = races_of(warp);
    uint32_t times[LANES], now = tick(races), meeting = order_of(warp)->meeting;
    for (int lane = 0; lane < LANES; lane++)
        times[lane] = lanes >> lane & 1 ? now : meeting;
    view_add_warp(into, races->number, warp->index, times);
    view_add_block(into, races->number, races->barrier);
    collect(warp, lanes, VIEW_ORDERED, into);
}

// Adds what came before the latest fences of `lanes`, leaving out this block's time after `limit`.
static void collect_fenced(const Warp *warp, uint32_t lanes, Scope scope, uint32_t limit,
                           View **into) {
    const ThreadOrder *threads = order_of(warp)->threads;
    uint32_t times[LANES] = {0}, barrier = 0, meeting = 0, latest = 0;
    const View *added = NULL;
    each_bit(lane, threads ? lanes : 0) {
        const Past *past = &threads[lane].fences[scope];
        times[lane] = past->own;
        latest = MAX(latest, past->own);
        meeting = MAX(meeting, past->meeting);
        barrier = MAX(barrier, past->barrier);
        if (past->others != added) view_add(into, past->others);
        added = past->others;
    }
    if (!latest) return;
    for (int lane = 0; lane < LANES; lane++)
        times[lane] = MIN(MAX(times[lane], meeting), limit);
    view_add_warp(into, races_of(warp)->number, warp->index, times);
    view_add_block(into, races_of(warp)->number, MIN(barrier, limit));
}

// ---- Barriers

// Moves what `lanes` know by themselves into a pool that they will all get back. Their fences count
// for a flag that any of them writes later.
static void pool(const Warp *warp, uint32_t lanes, Knowledge *into) {
    WarpOrder *order = order_of(warp);
    if (!order->threads) return;
    for (Scope scope = 0; scope < SCOPES; scope++) {
        collect_fenced(warp, lanes & order->fenced, scope, UINT32_MAX,
                       &into->views[VIEW_FENCED + scope]);
        each_bit(lane, lanes & order->locked) {
            uint32_t *fences = &order->threads[lane].lock.fences[scope];
            if (*fences) ++*fences; // the one that ends the lock may now be another thread's
        }
    }
    order->fenced &= ~lanes;
    each_bit(lane, lanes) {
        knowledge_add(into, &order->threads[lane].knows);
        knowledge_clear(&order->threads[lane].knows);
    }
}

void race_meet(const Warp *warp, uint32_t members) {
    WarpOrder *order = order_of(warp);
    members &= lanes_of(warp);
    if (members == lanes_of(warp)) {
        order->meeting = tick(races_of(warp));
        pool(warp, members, &order->knows);
        return;
    }
    Knowledge shared = {0};
    pool(warp, members, &shared);
    collect_present(warp, members, &shared.views[VIEW_ORDERED]);
    for (ViewKind kind = 0; kind < VIEW_KINDS; kind++)
        teach(warp, members, kind, shared.views[kind]);
    knowledge_clear(&shared);
}

void race_arrive(const Warp *warp, unsigned barrier) {
    BlockRaces *races = races_of(warp);
    Knowledge *arrivals = &races->arrivals[barrier];
    races->has_views = true;
    race_meet(warp, ALL_LANES);
    knowledge_add(arrivals, &order_of(warp)->knows);
    collect_present(warp, ALL_LANES, &arrivals->views[VIEW_ORDERED]);
}

void race_pass(ThreadBlock *block, const Barrier *barrier) {
    BlockRaces *races = block->races;
    races->phase++;
    if (barrier->expected) {
        Knowledge *arrivals = &races->arrivals[barrier - block->barriers];
        each_bit(index, barrier->waiting) knowledge_add(&races->warps[index].knows, arrivals);
        knowledge_clear(arrivals);
        return;
    }
    races->barrier = tick(races);
    for (unsigned i = 0; races->has_views && i < races->warp_count; i++) {
        pool(&block->warps[i], ALL_LANES, &races->knows);
        knowledge_add(&races->knows, &races->warps[i].knows);
        knowledge_clear(&races->warps[i].knows);
    }
}

// ---- Fences and flags

void race_fence(const Warp *warp, const Instr *instr, uint32_t lanes) {
    BlockRaces *races = races_of(warp);
    WarpOrder *order = order_of(warp);
    ThreadOrder *threads = threads_of(warp);
    View *common = NULL;
    for (Scope scope = 0; scope <= scope_of(instr); scope++)
        collect(warp, 0, VIEW_OFFERED + scope, &common);
    collect(warp, 0, VIEW_ORDERED, &common);
    uint32_t now = tick(races);
    each_bit(lane, lanes) {
        View **views = threads[lane].knows.views;
        view_add(&views[VIEW_ORDERED], common);
        for (Scope scope = 0; scope <= scope_of(instr); scope++)
            view_add(&views[VIEW_ORDERED], views[VIEW_OFFERED + scope]);
        for (Scope scope = 0; scope <= scope_of(instr); scope++) {
            Past *past = &threads[lane].fences[scope];
            view_clear(&past->others);
            *past = (Past){races->barrier, order->meeting, now, NULL};
            view_add(&past->others, views[VIEW_ORDERED]);
            threads[lane].lock.fences[scope]++;
        }
    }
    order->fenced |= lanes;
    view_clear(&common);
}

static View *flag_view(const Map *flags, const char *word) {
    const Flag *flag = map_get(flags, (Str){(const char *)&word, sizeof word});
    return flag ? flag->view : NULL;
}

static void flag_add(Map *flags, const char *word, View *view) {
    Flag *flag = map_get(flags, (Str){(const char *)&word, sizeof word});
    if (!flag) {
        flag = alloc_zeroed(sizeof *flag);
        flag->word = word;
        map_put(flags, (Str){(const char *)&flag->word, sizeof word}, flag);
    }
    view_add(&flag->view, view);
}

// The top bit of grid.sync()'s counter flips with each phase. Each phase gets an address of its
// own, so that a block that wakes late does not learn of arrivals at the next one.
static const char *flag_address(const LaunchRaces *launch, const char *word, bool is_arrival) {
    if ((uintptr_t)word - (uintptr_t)launch->workspace.bytes >= launch->workspace.size) return word;
    return word + (access_read(word, 4) >> 31 == is_arrival);
}

bool race_should_yield(ThreadBlock *block) {
    bool has_signalled = block->races->has_signalled;
    block->races->has_signalled = false;
    return has_signalled;
}

static void publish(BlockRaces *races, Scope scope, const char *word, View *view) {
    if (!view) return;
    races->has_views = true;
    if (scope == SCOPE_BLOCK) {
        flag_add(&races->flags, word, view);
        races->phase++;
        return;
    }
    pthread_mutex_lock(&races->launch->lock);
    flag_add(&races->launch->flags, word, view);
    races->launch->releases++;
    races->has_signalled = true;
    pthread_mutex_unlock(&races->launch->lock);
}

// How far an access to a flag reaches.
static Scope reach(const Warp *warp, const Instr *instr, const char *word) {
    uintptr_t offset = (uintptr_t)word - (uintptr_t)warp->block->shared;
    return offset < warp->worker->run->shared_bytes ? SCOPE_BLOCK : scope_of(instr);
}

static uint64_t operand(const Warp *warp, const Instr *instr, unsigned index, unsigned lane) {
    return warp_value(warp, instr_input(instr, index), lane) & low_bits(type_bits(instr->type));
}

// The lanes whose write gives a lock that they hold the value that they found in it.
static uint32_t unlocking_lanes(const Warp *warp, const Instr *instr, uint32_t lanes,
                                const char *word) {
    const WarpOrder *order = order_of(warp);
    unsigned bits = type_bits(instr->type);
    uint32_t unlocking = 0;
    each_bit(lane, lanes & order->locked) {
        const HeldLock *lock = &order->threads[lane].lock;
        if (lock->word != word) continue;
        uint64_t value = operand(warp, instr, 1, lane);
        if (instr->op == OP_ATOM)
            value = atomic_combine(instr, access_read(word, bits / 8), value,
                                   operand(warp, instr, instr->inputs - 1U, lane));
        unlocking |= (uint32_t)((value & low_bits(bits)) == lock->open_value) << lane;
    }
    return unlocking;
}

void race_release(const Warp *warp, const Instr *instr, uint32_t lanes, const char *word) {
    BlockRaces *races = races_of(warp);
    WarpOrder *order = order_of(warp);
    bool is_release = instr->order & ORDER_RELEASE;
    if (!races->has_views && !is_release) return;
    uint32_t unlocking = unlocking_lanes(warp, instr, lanes, word);
    order->locked &= ~unlocking;
    for (Scope scope = 0; scope <= reach(warp, instr, word); scope++) {
        View *view = NULL;
        uint32_t sound = lanes;
        each_bit(lane, unlocking) {
            const HeldLock *lock = &order->threads[lane].lock;
            if (lock->fences[scope] + is_release >= 2) continue; // one at each end
            sound &= ~(1U << lane);
            collect_fenced(warp, 1U << lane, scope, lock->time, &view);
        }
        if (sound && is_release) {
            collect_present(warp, sound, &view);
        } else if (sound) {
            collect_fenced(warp, sound, scope, UINT32_MAX, &view);
            collect(warp, sound, VIEW_FENCED + scope, &view);
        }
        publish(races, scope, flag_address(races->launch, word, true), view);
        view_clear(&view);
    }
}

// The lanes whose atomicCAS is meant to change the word. Those that did may now hold a lock.
static uint32_t note_locks(const Warp *warp, const Instr *instr, uint32_t lanes, const char *word,
                           const uint64_t *old) {
    uint32_t trying = 0;
    each_bit(lane, instr->mode == MODE_CAS ? lanes : 0) {
        uint64_t expected = operand(warp, instr, 1, lane);
        if (expected == operand(warp, instr, 2, lane)) continue;
        trying |= 1U << lane;
        if (old[lane] != expected) continue;
        HeldLock *lock = &threads_of(warp)[lane].lock;
        *lock = (HeldLock){.word = word, .open_value = expected, .time = tick(races_of(warp))};
        for (Scope scope = 0; scope <= scope_of(instr); scope++)
            lock->fences[scope] = (instr->order & ORDER_ACQUIRE) != 0;
        order_of(warp)->locked |= 1U << lane;
    }
    return trying;
}

static bool draws_ticket(const Warp *warp, const Instr *instr, unsigned lane) {
    if (instr->op != OP_ATOM || (instr->order & ORDER_STATED)) return false;
    return instr->mode == MODE_INC || instr->mode == MODE_DEC ||
           (instr->mode == MODE_ADD && operand(warp, instr, 1, lane));
}

void race_acquire(const Warp *warp, const Instr *instr, uint32_t lanes, const char *word,
                  const uint64_t *old) {
    BlockRaces *races = races_of(warp);
    uint32_t locking = note_locks(warp, instr, lanes, word, old);
    View *found[SCOPES] = {0};
    word = flag_address(races->launch, word, false);
    view_add(&found[SCOPE_BLOCK], flag_view(&races->flags, word));
    if (races->launch->releases && reach(warp, instr, word) == SCOPE_DEVICE) {
        pthread_mutex_lock(&races->launch->lock);
        view_add(&found[SCOPE_DEVICE], flag_view(&races->launch->flags, word));
        pthread_mutex_unlock(&races->launch->lock);
        races->has_signalled |= found[SCOPE_DEVICE] != NULL;
    }
    for (Scope scope = 0; scope < SCOPES; scope++) {
        if (!found[scope]) continue;
        if ((instr->order & ORDER_ACQUIRE) || draws_ticket(warp, instr, __builtin_ctz(lanes))) {
            teach(warp, lanes, VIEW_ORDERED, found[scope]);
        } else {
            teach(warp, lanes, VIEW_OFFERED + scope, found[scope]);
            teach(warp, lanes & ~locking, VIEW_SIGNALLED, found[scope]);
        }
        view_clear(&found[scope]);
    }
}

// Arrivals gather at the mbarrier's first byte, and move to its second when their phase ends.
void race_use_mbarrier(Warp *warp, const Instr *instr, uint32_t lanes, const char *mbarrier,
                       uint32_t passed) {
    BlockRaces *races = races_of(warp);
    if (instr->op == OP_MBARRIER_INIT) return;
    if (instr->op == OP_MBARRIER_TEST) {
        if (!passed) return;
        teach(warp, passed, VIEW_ORDERED, flag_view(&races->flags, mbarrier + 1));
        copies_await(races, mbarrier);
        return;
    }
    if (instr->op == OP_MBARRIER_ASYNC) copies_track(warp, lanes, mbarrier);
    View *view = NULL;
    collect_present(warp, lanes, &view);
    publish(races, SCOPE_BLOCK, mbarrier, view);
    view_clear(&view);
    if (!passed) return;
    publish(races, SCOPE_BLOCK, mbarrier + 1, flag_view(&races->flags, mbarrier));
    copies_complete(races, mbarrier);
}

// ---- The end of a block

void order_free_flags(Map *flags) {
    for (size_t i = 0; i < flags->cap; i++) {
        Flag *flag = flags->slots[i].value;
        if (flag) view_clear(&flag->view);
        free(flag);
    }
    map_free(flags);
}

static void forget_warp(WarpOrder *order) {
    knowledge_clear(&order->knows);
    for (int lane = 0; order->threads && lane < LANES; lane++) {
        knowledge_clear(&order->threads[lane].knows);
        for (Scope scope = 0; scope < SCOPES; scope++)
            view_clear(&order->threads[lane].fences[scope].others);
    }
    free(order->threads);
    order->threads = NULL;
    order->fenced = order->locked = 0;
}

void order_forget(BlockRaces *races) {
    if (!races->has_views) return;
    races->has_views = false;
    knowledge_clear(&races->knows);
    for (int barrier = 0; barrier < BARRIERS; barrier++)
        knowledge_clear(&races->arrivals[barrier]);
    for (unsigned i = 0; i < races->warp_count; i++)
        forget_warp(&races->warps[i]);
    order_free_flags(&races->flags);
}
