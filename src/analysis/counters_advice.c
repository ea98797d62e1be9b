// Advice from counters. Each rule looks at one kernel, and speaks only when the fault is both clear
// and a good part of what that kernel does. docs/counters.md gives the thresholds.
#include "analysis/counters.h"
#include "analysis/format.h"
#include "base/alloc.h"
#include "base/utf8.h"

#include <math.h>

enum { MOST_SENTENCES = 6, LONGEST_NAME = 80 };
// Below this many requests or instructions, a kernel is too small for a fault to matter.
enum { FEWEST_REQUESTS = 32 };
// Without a GPU to ask: fewer blocks than a modest one has multiprocessors, each with much to do.
enum { FEW_BLOCKS = 32, BUSY_BLOCK_REQUESTS = 1024 };
// A kernel that is quicker than this is mostly its launch.
static const double SHORTEST_SECONDS = 10e-6;

// Appends what is wrong, to follow the kernel's name; or nothing.
typedef void Rule(Buf *out, const CountedRow *row, bool on_gpu);

static double counter(const CountedRow *row, Counter which) {
    return row->kernel->counts.value[which];
}

static double global_requests(const CountedRow *row) {
    return counter(row, COUNTER_GLOBAL_LOAD_REQUESTS) + counter(row, COUNTER_GLOBAL_STORE_REQUESTS);
}

static double shared_requests(const CountedRow *row) {
    return counter(row, COUNTER_SHARED_LOAD_REQUESTS) + counter(row, COUNTER_SHARED_STORE_REQUESTS);
}

static bool is_brief(const CountedRow *row) {
    return row->times->max < SHORTEST_SECONDS;
}

static void uncoalesced_access(Buf *out, const CountedRow *row, bool on_gpu) {
    (void)on_gpu;
    double all =
        counter(row, COUNTER_GLOBAL_LOAD_SECTORS) + counter(row, COUNTER_GLOBAL_STORE_SECTORS);
    for (size_t i = 0; i < ACCESS_KINDS; i++) {
        const AccessCounters *access = &access_counters[i];
        double requests = counter(row, access->global_requests);
        double sectors = counter(row, access->global_sectors);
        double bytes = counter(row, access->global_bytes);
        double needed = fmax(requests * COALESCED_SECTORS, bytes / SECTOR_BYTES);
        if (requests < FEWEST_REQUESTS || sectors < 1.9 * needed || sectors - needed < all / 5)
            continue;
        buf_printf(out, "%s %ss take %.1f sectors a request where %.0f would do",
                   out->len ? ", and" : "uncoalesced access. Global", access->name,
                   sectors / requests, needed / requests);
    }
    if (out->len) buf_puts(out, ". Let neighbouring threads use neighbouring addresses.");
}

static void bank_conflicts(Buf *out, const CountedRow *row, bool on_gpu) {
    (void)on_gpu;
    double loads = counter(row, COUNTER_SHARED_LOAD_BANK_CONFLICTS);
    double stores = counter(row, COUNTER_SHARED_STORE_BANK_CONFLICTS);
    if (shared_requests(row) < FEWEST_REQUESTS || loads + stores < 0.45 * shared_requests(row))
        return;
    const AccessCounters *worse = &access_counters[loads >= stores ? ACCESS_LOAD : ACCESS_STORE];
    double requests = counter(row, worse->shared_requests);
    buf_printf(out,
               "bank conflicts. Shared-memory %ss take %.1f extra passes a request. Pad each row "
               "of the array by one element, or let neighbouring threads use neighbouring words.",
               worse->name, fmax(loads, stores) / fmax(requests, 1));
}

// A GPU does not count collisions, but they show as one slice of L2 doing the others' share.
static void global_contention(Buf *out, const CountedRow *row, bool on_gpu) {
    double atomics = counter(row, COUNTER_GLOBAL_ATOMIC_REQUESTS);
    double busiest = counter(row, COUNTER_BUSIEST_ATOMIC_UNIT),
           mean = counter(row, COUNTER_MEAN_ATOMIC_UNIT);
    double collisions = counter(row, COUNTER_GLOBAL_ATOMIC_COLLISIONS);
    if (atomics < FEWEST_REQUESTS || atomics < global_requests(row) / 4) return;
    if (counter(row, COUNTER_SHARED_ATOMIC_REQUESTS) >= atomics) return; // it has taken the advice
    if (on_gpu ? is_brief(row) || busiest < 0.2 || busiest < 3 * mean : collisions < atomics / 2)
        return;
    buf_printf(out, "atomic contention. Its %s global atomic requests ",
               format_count(atomics).text);
    if (on_gpu)
        buf_printf(out, "keep one of L2's atomic units busy %s of the time, and the average one %s",
                   format_percent(busiest).text, format_percent(mean).text);
    else
        buf_printf(out, "each have %.1f threads waiting for another at the same address",
                   collisions / atomics);
    buf_puts(out, ". Add up in shared memory first, and then once for each block.");
}

static void shared_contention(Buf *out, const CountedRow *row, bool on_gpu) {
    (void)on_gpu;
    double atomics = counter(row, COUNTER_SHARED_ATOMIC_REQUESTS);
    double collisions = counter(row, COUNTER_SHARED_ATOMIC_COLLISIONS);
    if (atomics < FEWEST_REQUESTS || atomics < global_requests(row) / 4 ||
        collisions < 16 * atomics)
        return;
    buf_printf(out,
               "atomic contention in shared memory. In each request %.1f threads wait for another "
               "at the same address. Add up in registers or with warp shuffles first.",
               collisions / atomics);
}

static void too_few_blocks(Buf *out, const CountedRow *row, bool on_gpu) {
    const LaunchAttributes *launch = &row->kernel->launch;
    double blocks = (double)launch->blocks, processors = launch->multiprocessors;
    if (on_gpu) {
        if (is_brief(row) || blocks >= 0.75 * processors) return;
        buf_printf(out,
                   "too few blocks. A grid of %.0f leaves %.0f of the %.0f multiprocessors idle",
                   blocks, processors - blocks, processors);
    } else {
        const uint32_t *grid = row->times->kernel.grid;
        blocks = (double)grid[0] * grid[1] * grid[2];
        double launched = blocks * (double)row->kernel->calls;
        if (row->times->kernel.shapes_differ || blocks >= FEW_BLOCKS ||
            global_requests(row) < BUSY_BLOCK_REQUESTS * launched)
            return;
        buf_printf(out,
                   "too few blocks. A grid of %.0f leaves most of a GPU's multiprocessors idle",
                   blocks);
    }
    buf_puts(out, ". Spread the work over more blocks.");
}

static void low_occupancy(Buf *out, const CountedRow *row, bool on_gpu) {
    const LaunchAttributes *launch = &row->kernel->launch;
    double room = (double)launch->resident_blocks * launch->multiprocessors;
    double use =
        fmax(counter(row, COUNTER_MEMORY_THROUGHPUT), counter(row, COUNTER_COMPUTE_THROUGHPUT));
    if (!on_gpu || is_brief(row) || room == 0 || (double)launch->blocks <= room ||
        launch->occupancy > 0.5 || use >= 0.6)
        return;
    buf_printf(out, "low occupancy. It can reach only %s, limited by %s",
               format_percent(launch->occupancy).text, limiter_name(launch->limiter));
    if (launch->limiter == LIMITER_REGISTERS)
        buf_printf(out, " (%d a thread). Try __launch_bounds__, or fewer live values.",
                   launch->registers);
    else if (launch->limiter == LIMITER_SHARED_MEMORY)
        buf_printf(out, " (%s bytes a block). Use less of it, or more threads a block.",
                   format_count(launch->shared_bytes).text);
    else
        buf_printf(out, " (%d threads). Try 128 or 256.", launch->threads);
}

static void spills(Buf *out, const CountedRow *row, bool on_gpu) {
    // printf's arguments take a few bytes of local memory too.
    enum { FEWEST_UNCOUNTED_BYTES = 64 };
    double bytes = row->kernel->launch.local_bytes, requests = counter(row, COUNTER_LOCAL_REQUESTS);
    bool counted = row->kernel->calls > 0;
    bool matters = counted ? requests >= fmax(FEWEST_REQUESTS,
                                              (global_requests(row) + shared_requests(row)) / 4)
                           : bytes >= FEWEST_UNCOUNTED_BYTES;
    if (!on_gpu || bytes == 0 || is_brief(row) || !matters) return;
    buf_printf(out, "spills. Each thread keeps %s bytes in local memory", format_count(bytes).text);
    if (counted) buf_printf(out, ", which took %s requests", format_count(requests).text);
    buf_puts(out, ". Allow more registers, and index local arrays only by constants.");
}

static void accidental_doubles(Buf *out, const CountedRow *row, bool on_gpu) {
    (void)on_gpu;
    double doubles = counter(row, COUNTER_DOUBLE_INSTRUCTIONS);
    double all = doubles + counter(row, COUNTER_FLOAT_INSTRUCTIONS);
    Str signature = row->kernel->signature;
    Str parameters = str_slice(signature, (size_t)str_find(signature, "("), signature.len);
    if (doubles < FEWEST_REQUESTS || doubles < all / 10 || !str_contains(parameters, "float") ||
        str_contains(parameters, "double"))
        return;
    buf_printf(out,
               "double precision. It takes only floats, yet %s of its arithmetic is in double. If "
               "that is not meant, write 0.5f for 0.5.",
               format_percent(doubles / all).text);
}

StrList counters_advice(const CountedRows *rows, bool on_gpu, Arena *arena) {
    static Rule *const rules[] = {
        uncoalesced_access, bank_conflicts, global_contention, shared_contention, too_few_blocks,
        low_occupancy,      spills,         accidental_doubles};
    StrList sentences = {0};
    size_t said = 0;
    vec_each (row, rows) {
        Str name = row->kernel->name;
        name = str_slice(name, 0, utf8_offset(name, LONGEST_NAME));
        for (size_t i = 0; i < countof(rules); i++) {
            Buf text = {0};
            rules[i](&text, row, on_gpu);
            if (text.len && said++ < MOST_SENTENCES)
                list_push(arena, &sentences,
                          arena_printf(arena, "%.*s: %s", STR_ARG(name), buf_text(&text)));
            buf_free(&text);
        }
    }
    if (said > MOST_SENTENCES)
        list_push(arena, &sentences,
                  arena_printf(arena, "There is more to say (%zu): select kernels with --kernel.",
                               said - MOST_SENTENCES));
    return sentences;
}
