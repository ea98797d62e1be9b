#include "notebook/pragmas.h"

static bool is_pack(Str pragma) {
    return str_starts(pragma, "pack");
}

static bool pushes(Str pragma) {
    return is_pack(pragma) ? str_contains(pragma, "push") : str_contains(pragma, "push_options");
}

// Each of the two kinds has a stack of its own.
static void obey(Strs *pragmas, Str pragma) {
    size_t push = str_contains(pragma, is_pack(pragma) ? "pop" : "pop_options") ? pragmas->len : 0;
    while (push && !(pushes(pragmas->items[push - 1]) &&
                     is_pack(pragmas->items[push - 1]) == is_pack(pragma)))
        push--;
    if (!push) {
        vec_push(pragmas, pragma);
        return;
    }
    size_t kept = push - 1;
    for (size_t i = push; i < pragmas->len; i++)
        if (is_pack(pragmas->items[i]) != is_pack(pragma))
            pragmas->items[kept++] = pragmas->items[i];
    pragmas->len = kept;
}

Strs pragmas_left_by(Tokens tokens) {
    Strs pragmas = {0};
    for (const Token *at = tokens.begin; at < tokens.end; at++)
        if (at->kind == TOKEN_PRAGMA && (is_pack(at->text) || pragma_sets_host_options(at->text)))
            obey(&pragmas, at->text);
    return pragmas;
}

// An edit of a cell that holds a pragma takes its place: it stays above the `pop` that followed.
static bool comes_before(const Cell *holder, const Cell *cell) {
    if (holder->run == cell->run) return holder->age < cell->age;
    bool has_own = cell->sides[SIDE_HOST] && cell->sides[SIDE_HOST]->pragmas.len;
    return holder->place < (has_own ? cell->place : cell->age);
}

static bool stands_above(const Cell *holder, const Cell *cell) {
    return comes_before(holder, cell) && holder->first_run <= cell->first_run;
}

static Strs pragmas_of(const Cells *pragma_cells, const Cell *cell,
                       bool (*acts_on)(const Cell *holder, const Cell *cell)) {
    Strs pragmas = {0};
    vec_each (holder, pragma_cells) {
        if (!acts_on(*holder, cell)) continue;
        vec_each (pragma, &(*holder)->sides[SIDE_HOST]->pragmas)
            obey(&pragmas, *pragma);
    }
    return pragmas;
}

// A struct that is edited between `pack(1)` and `pack()` is still between them.
Strs pragmas_before(const Cells *pragma_cells, const Cell *cell) {
    Strs pragmas = pragmas_of(pragma_cells, cell, comes_before);
    if (pragmas.len && strpbrk(vec_last(&pragmas).data, "0123456789")) return pragmas;
    vec_free(&pragmas);
    return pragmas_of(pragma_cells, cell, stands_above);
}

uint64_t pragmas_hash(const Strs *pragmas) {
    uint64_t hash = 0;
    vec_each (pragma, pragmas)
        hash = str_hash(*pragma, hash);
    return hash;
}

Str pragmas_name(const Strs *pragmas) {
    return str_from(is_pack(vec_last(pragmas)) ? "#pragma pack" : "#pragma GCC");
}
