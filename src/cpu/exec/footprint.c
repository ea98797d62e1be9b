// A footprint is a list of patches. A copy's patch is a range of bytes. A kernel's is one page,
// with a bit for each byte that one source line has used in one way, so that kernels which take the
// even and the odd elements do not clash.
#include "cpu/exec/footprint.h"

#include "cpu/exec/span.h"
#include "cpu/exec/written.h"

#include <pthread.h>
#include <sys/param.h>

enum { PAGE = 4096, PAGE_WORDS = PAGE / 64 };

typedef struct {
    uint64_t start, end;
    const uint64_t *bits; // NULL when all of it is used
    const char *line;
    uint8_t use, element;
} Patch;

struct Footprint {
    Arena arena;
    const char *doer;
    Vec(Patch) patches;
    size_t page_count;
    bool is_sorted;
    bool may_hide_signals; // the checks went off before a kernel that has some had ended
};

Footprint *footprint_new(const char *doer) {
    Footprint *footprint = alloc_zeroed(sizeof *footprint);
    footprint->doer = doer;
    return footprint;
}

void footprint_free(Footprint *footprint) {
    if (!footprint) return;
    arena_free(&footprint->arena);
    vec_free(&footprint->patches);
    free(footprint);
}

void footprint_add(Footprint *footprint, Use use, uint64_t address, size_t size) {
    vec_push(&footprint->patches, (Patch){address, address + size, NULL, "", use, 1});
    footprint->is_sorted = false;
}

const char *footprint_doer(const Footprint *footprint) {
    return footprint->doer;
}

size_t footprint_bytes(const Footprint *footprint) {
    return footprint->patches.len * sizeof(Patch) + footprint->page_count * PAGE / 8;
}

bool footprint_may_signal_host(const Footprint *footprint) {
    vec_each (patch, &footprint->patches)
        if (patch->use == USE_SIGNAL && !memory_is_device_address(patch->start)) return true;
    return footprint->may_hide_signals;
}

// ---- Comparing

static int by_start(const void *left, const void *right) {
    const Patch *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void sort(Footprint *footprint) {
    if (!footprint->is_sorted && footprint->patches.len)
        qsort(footprint->patches.items, footprint->patches.len, sizeof(Patch), by_start);
    footprint->is_sorted = true;
}

// The first address that both use, or 0.
static uint64_t first_common(const Patch *a, const Patch *b) {
    uint64_t from = MAX(a->start, b->start), end = MIN(a->end, b->end);
    for (uint64_t word = from / 64; from < end && word * 64 < end; word++) {
        uint64_t bits = bits_in_word(word, from, end);
        if (a->bits) bits &= a->bits[word % PAGE_WORDS];
        if (b->bits) bits &= b->bits[word % PAGE_WORDS];
        if (bits) return word * 64 + (uint64_t)__builtin_ctzll(bits);
    }
    return 0;
}

bool footprint_find_clash(Footprint *first, Footprint *second, Clash *clash) {
    sort(first);
    sort(second);
    *clash = (Clash){0};
    const Patch *others = second->patches.items;
    size_t passed = 0;
    vec_each (a, &first->patches) {
        while (passed < second->patches.len && others[passed].end <= a->start)
            passed++;
        for (size_t i = passed; i < second->patches.len && others[i].start < a->end; i++) {
            const Patch *b = &others[i];
            bool signals = a->use == USE_SIGNAL || b->use == USE_SIGNAL;
            bool commute = a->use == b->use && a->use != USE_WRITE;
            uint64_t address = signals || !(commute || clash->address) ? first_common(a, b) : 0;
            if (address && signals) return false;
            if (address)
                *clash = (Clash){
                    address, MAX(a->element, b->element), {a->use, b->use}, {a->line, b->line}};
        }
    }
    return clash->address && !first->may_hide_signals && !second->may_hide_signals;
}

// ---- A kernel's

typedef struct {
    const Program *program;
    Place place;
} Line;

typedef struct {
    Line line;
    uint64_t start, use;
} PageKey;

typedef struct {
    PageKey key;
    uint8_t element;
    uint64_t bits[PAGE_WORDS];
} Page;

struct Tracks {
    Arena arena;
    Map pages; // by their keys
    struct {
        const Instr *instr;
        Page *page;
    } recent[REMEMBERED_REGIONS];
};

Tracks *tracks_new(void) {
    return alloc_zeroed(sizeof(Tracks));
}

static bool signals(const Instr *instr) {
    if (instr->op != OP_ATOM)
        return instr_has_spans(instr) && (instr->flags & (FLAG_VOLATILE | FLAG_ATOMIC));
    return instr->mode == MODE_CAS || instr->mode == MODE_EXCH || strstr(instr->spelling, ".sys") ||
           strstr(instr->spelling, ".acq") || strstr(instr->spelling, ".release");
}

static Page *find_page(Warp *warp, const Instr *instr, AccessKind kind, uint64_t start) {
    static const Use uses[] = {
        [ACCESS_LOAD] = USE_READ, [ACCESS_STORE] = USE_WRITE, [ACCESS_ATOMIC] = USE_ATOMIC};
    Tracks *tracks = warp->worker->tracks;
    __typeof__(&tracks->recent[0]) recent = &tracks->recent[instr->access_slot];
    if (recent->instr == instr && recent->page->key.start == start) return recent->page;
    recent->instr = instr;
    Use use = signals(instr) ? USE_SIGNAL : uses[kind];
    const Program *program = frame_of_user(warp->frame, &instr)->function->program;
    PageKey key = {{program, instr->place}, start, use};
    Page *page = map_get(&tracks->pages, (Str){(char *)&key, sizeof key});
    if (!page) {
        page = arena_alloc(&tracks->arena, sizeof *page);
        page->key = key;
        map_put(&tracks->pages, (Str){(char *)&page->key, sizeof key}, page);
    }
    return recent->page = page;
}

static void add(Warp *warp, const Instr *instr, AccessKind kind, uint64_t from, uint64_t end,
                unsigned element) {
    for (uint64_t word = from / 64; word * 64 < end; word++) {
        Page *page = find_page(warp, instr, kind, word / PAGE_WORDS * PAGE);
        page->bits[word % PAGE_WORDS] |= bits_in_word(word, from, end);
        page->element = (uint8_t)element;
    }
}

void tracks_follow(Warp *warp, const Instr *instr, uint32_t lanes) {
    if (!instr_has_spans(instr) || instr->space == SPACE_SHARED) return;
    Spans spans;
    spans_begin(&spans, warp, instr, lanes);
    for (Span span; spans_next(&spans, &span);)
        if (span.region->space == SPACE_GLOBAL)
            add(warp, instr, instr_access_kind(instr), span.address, span.address + span.size,
                type_bits(instr->type) / 8);
}

void tracks_add_access(Warp *warp, const Access *access) {
    add(warp, access->instr, access->kind, access->address, access->address + access->size,
        access->size);
}

// As text, since the module may be gone by the time of a report. `quoted` is by Line.
static const char *quote(Arena *arena, Map *quoted, const Line *line) {
    Str key = {(const char *)line, sizeof *line};
    if (!map_get(quoted, key)) {
        Buf text = {0};
        fault_quote_line(line->program, line->place, &text);
        map_put(quoted, key, arena_str(arena, buf_str(&text)).data);
        buf_free(&text);
    }
    return map_get(quoted, key);
}

static void add_pages(Footprint *footprint, const Tracks *tracks) {
    Map quoted = {0};
    for (size_t i = 0; i < tracks->pages.cap; i++) {
        const Page *page = tracks->pages.slots[i].value;
        if (!page) continue;
        const char *line = quote(&footprint->arena, &quoted, &page->key.line);
        vec_push(&footprint->patches, (Patch){page->key.start, page->key.start + PAGE, page->bits,
                                              line, (uint8_t)page->key.use, page->element});
        footprint->page_count++;
    }
    map_free(&quoted);
}

// What it calls is not looked into.
static bool may_signal(const Function *kernel) {
    vec_each (instr, &kernel->code)
        if (instr->space != SPACE_SHARED && signals(instr)) return true;
    return kernel->callees.len > 0;
}

void tracks_hand_in(Worker *worker) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    Tracks *tracks = worker->tracks;
    if (!tracks) return;
    const Run *run = worker->run;
    Footprint *footprint = run->launch->footprint;
    Buf name = {0};
    fault_name_kernel(run, &name);
    pthread_mutex_lock(&lock);
    footprint->doer = arena_str(&footprint->arena, buf_str(&name)).data;
    footprint->may_hide_signals |=
        !run_checks(run, CHECK_RACES) && may_signal(run->entry->function);
    add_pages(footprint, tracks);
    arena_adopt(&footprint->arena, &tracks->arena);
    pthread_mutex_unlock(&lock);
    buf_free(&name);
    map_free(&tracks->pages);
    free(tracks);
    worker->tracks = NULL;
}
