#include "notebook/packing.h"

static void obey(Strs *packing, Str pragma) {
    size_t push = str_contains(pragma, "pop") ? packing->len : 0;
    while (push && !str_contains(packing->items[push - 1], "push"))
        push--;
    if (push)
        packing->len = push - 1;
    else
        vec_push(packing, pragma);
}

Strs packing_left_by(Tokens tokens) {
    Strs packing = {0};
    for (const Token *at = tokens.begin; at < tokens.end; at++)
        if (at->kind == TOKEN_PRAGMA && str_starts(at->text, "pack")) obey(&packing, at->text);
    return packing;
}

// An edit of a cell that holds a pragma takes its place: it stays above the `pop` that followed.
static bool comes_before(const Cell *packer, const Cell *cell) {
    if (packer->run == cell->run) return packer->age < cell->age;
    bool packs = cell->sides[SIDE_HOST] && cell->sides[SIDE_HOST]->packing.len;
    return packer->place < (packs ? cell->place : cell->age);
}

Strs packing_before(const Cells *packers, const Cell *cell) {
    Strs packing = {0};
    vec_each (packer, packers) {
        if (!comes_before(*packer, cell)) continue;
        vec_each (pragma, &(*packer)->sides[SIDE_HOST]->packing)
            obey(&packing, *pragma);
    }
    return packing;
}

uint64_t packing_hash(const Strs *packing) {
    uint64_t hash = 0;
    vec_each (pragma, packing)
        hash = str_hash(*pragma, hash);
    return hash;
}
