// A grid can have millions of threads, so a view can't be an array. It is a radix tree with a leaf
// for each block or warp that it knows of. A new view shares all unchanged branches with those that
// it was made from, and a union skips what is shared. When 10,000 blocks pass a lock along, each
// then pays for one path of the tree, and not for 10,000 entries.
#include "cpu/exec/race/view.h"

enum { WHOLE_BLOCK = MAX_WARPS, KEYS_IN_BLOCK = 2 * MAX_WARPS };

struct View {
    atomic_uint references;
    uint64_t key; // of a branch: of any leaf below it
    uint64_t bit; // the highest in which those keys differ; 0 in a leaf
    View *sides[2];
    uint32_t times[]; // of a leaf
};

static uint64_t key_of(uint32_t block, unsigned part) {
    return (uint64_t)block * KEYS_IN_BLOCK + part;
}

static unsigned time_count(uint64_t key) {
    return key % KEYS_IN_BLOCK == WHOLE_BLOCK ? 1 : LANES;
}

static View *hold(View *view) {
    if (view) atomic_fetch_add_explicit(&view->references, 1, memory_order_relaxed);
    return view;
}

static void drop(View *view) {
    if (!view || atomic_fetch_sub(&view->references, 1) > 1) return;
    drop(view->sides[0]);
    drop(view->sides[1]);
    free(view);
}

static View *new_leaf(uint64_t key, const uint32_t *times) {
    size_t bytes = time_count(key) * sizeof *times;
    View *leaf = alloc_resize(NULL, sizeof *leaf + bytes);
    *leaf = (View){.references = 1, .key = key};
    memcpy(leaf->times, times, bytes);
    return leaf;
}

// Takes over the references to both sides.
static View *new_branch(uint64_t bit, View *low, View *high) {
    View *branch = alloc_resize(NULL, sizeof *branch);
    *branch = (View){1, low->key, bit, {low, high}};
    return branch;
}

// One that can stand for the union, or NULL. Of two equal ones it is always the same, so that views
// come to share it.
static View *reuse(View *a, bool a_is_all, View *b, bool b_is_all) {
    if (a_is_all && b_is_all) return hold((uintptr_t)a < (uintptr_t)b ? a : b);
    return hold(a_is_all ? a : b_is_all ? b : NULL);
}

static View *unite_leaves(View *a, View *b) {
    uint32_t times[LANES];
    bool a_is_all = true, b_is_all = true;
    for (unsigned i = 0; i < time_count(a->key); i++) {
        times[i] = a->times[i] > b->times[i] ? a->times[i] : b->times[i];
        a_is_all &= a->times[i] == times[i];
        b_is_all &= b->times[i] == times[i];
    }
    View *same = reuse(a, a_is_all, b, b_is_all);
    return same ? same : new_leaf(a->key, times);
}

static View *unite(View *a, View *b) {
    if (!a || !b || a == b) return hold(a ? a : b);
    if (a->bit < b->bit) return unite(b, a);
    uint64_t differ = a->key ^ b->key, bit = differ ? 1ULL << (63 - __builtin_clzll(differ)) : 0;
    if (bit > a->bit)
        return a->key & bit ? new_branch(bit, hold(b), hold(a)) : new_branch(bit, hold(a), hold(b));
    if (!a->bit) return unite_leaves(a, b);
    View *parts[2] = {b->sides[0], b->sides[1]};
    if (b->bit < a->bit) {
        bool is_high = b->key & a->bit;
        parts[is_high] = b;
        parts[!is_high] = NULL;
    }
    View *low = unite(a->sides[0], parts[0]), *high = unite(a->sides[1], parts[1]);
    View *same = reuse(a, low == a->sides[0] && high == a->sides[1], b,
                       low == b->sides[0] && high == b->sides[1]);
    if (!same) return new_branch(a->bit, low, high);
    drop(low);
    drop(high);
    return same;
}

void view_add(View **view, View *other) {
    if (!other || other == *view) return;
    View *both = unite(*view, other);
    drop(*view);
    *view = both;
}

static void add_leaf(View **view, uint64_t key, const uint32_t *times) {
    View *leaf = new_leaf(key, times);
    view_add(view, leaf);
    drop(leaf);
}

void view_add_block(View **view, uint32_t block, uint32_t time) {
    if (time) add_leaf(view, key_of(block, WHOLE_BLOCK), &time);
}

void view_add_warp(View **view, uint32_t block, unsigned warp, const uint32_t times[LANES]) {
    add_leaf(view, key_of(block, warp), times);
}

void view_clear(View **view) {
    drop(*view);
    *view = NULL;
}

static uint32_t time_at(const View *view, uint64_t key, unsigned index) {
    while (view->bit)
        view = view->sides[(key & view->bit) != 0];
    return view->key == key ? view->times[index] : 0;
}

bool view_holds(const View *view, uint32_t block, unsigned thread, uint32_t time) {
    return view && (time < time_at(view, key_of(block, WHOLE_BLOCK), 0) ||
                    time < time_at(view, key_of(block, thread / LANES), thread % LANES));
}
