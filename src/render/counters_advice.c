// Advice from counters. Each rule looks at one kernel, and speaks only when the fault is both clear
// and a good part of what that kernel does. docs/counters.md gives the thresholds.
#include "analysis/format.h"
#include "base/utf8.h"
#include "render/counters.h"

#include <math.h>

enum { MOST_SENTENCES = 6, LONGEST_NAME = 80 };
// Below this many requests or instructions, a kernel is too small for a fault to matter.
enum { FEWEST_REQUESTS = 32 };
// Without a GPU to ask: fewer blocks than a modest one has multiprocessors, each with much to do.
enum { FEW_BLOCKS = 32, BUSY_BLOCK_REQUESTS = 1024 };
// A kernel that is quicker than this is mostly its launch.
static const double SHORTEST_SECONDS = 10e-6;

// Appends what is wrong, to follow the kernel's name; or nothing.
typedef void Rule(Buf *out, const json_t *row, bool on_gpu);

static double global_requests(const json_t *row) {
    return counter(row, "global_load_requests") + counter(row, "global_store_requests");
}

static double shared_requests(const json_t *row) {
    return counter(row, "shared_load_requests") + counter(row, "shared_store_requests");
}

static double attribute(const json_t *row, const char *key) {
    return json_get_number(json_object_get(row, "launch"), key);
}

static bool is_brief(const json_t *row) {
    return json_get_number(row, "max") < SHORTEST_SECONDS;
}

static void uncoalesced_access(Buf *out, const json_t *row, bool on_gpu) {
    (void)on_gpu;
    static const char *const kinds[] = {"load", "store"};
    double all = counter(row, "global_load_sectors") + counter(row, "global_store_sectors");
    for (size_t i = 0; i < countof(kinds); i++) {
        double requests = counter(row, format_short("global_%s_requests", kinds[i]).text);
        double sectors = counter(row, format_short("global_%s_sectors", kinds[i]).text);
        double bytes = counter(row, format_short("global_%s_bytes", kinds[i]).text);
        double needed = fmax(requests * COALESCED_SECTORS, bytes / SECTOR_BYTES);
        if (requests < FEWEST_REQUESTS || sectors < 1.9 * needed || sectors - needed < all / 5)
            continue;
        buf_printf(out, "%s %ss take %.1f sectors a request where %.0f would do",
                   out->len ? ", and" : "uncoalesced access. Global", kinds[i], sectors / requests,
                   needed / requests);
    }
    if (out->len) buf_puts(out, ". Let neighbouring threads use neighbouring addresses.");
}

static void bank_conflicts(Buf *out, const json_t *row, bool on_gpu) {
    (void)on_gpu;
    double loads = counter(row, "shared_load_bank_conflicts");
    double stores = counter(row, "shared_store_bank_conflicts");
    if (shared_requests(row) < FEWEST_REQUESTS || loads + stores < 0.45 * shared_requests(row))
        return;
    const char *worse = loads >= stores ? "load" : "store";
    double requests = counter(row, format_short("shared_%s_requests", worse).text);
    buf_printf(out,
               "bank conflicts. Shared-memory %ss take %.1f extra passes a request. Pad each row "
               "of the array by one element, or let neighbouring threads use neighbouring words.",
               worse, fmax(loads, stores) / fmax(requests, 1));
}

// A GPU does not count collisions, but they show as one slice of L2 doing the others' share.
static void global_contention(Buf *out, const json_t *row, bool on_gpu) {
    double atomics = counter(row, "global_atomic_requests");
    double busiest = counter(row, "busiest_atomic_unit"), mean = counter(row, "mean_atomic_unit");
    double collisions = counter(row, "global_atomic_collisions");
    if (atomics < FEWEST_REQUESTS || atomics < global_requests(row) / 4) return;
    if (counter(row, "shared_atomic_requests") >= atomics) return; // it has taken the advice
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

static void shared_contention(Buf *out, const json_t *row, bool on_gpu) {
    (void)on_gpu;
    double atomics = counter(row, "shared_atomic_requests");
    double collisions = counter(row, "shared_atomic_collisions");
    if (atomics < FEWEST_REQUESTS || atomics < global_requests(row) / 4 ||
        collisions < 16 * atomics)
        return;
    buf_printf(out,
               "atomic contention in shared memory. In each request %.1f threads wait for another "
               "at the same address. Add up in registers or with warp shuffles first.",
               collisions / atomics);
}

static void too_few_blocks(Buf *out, const json_t *row, bool on_gpu) {
    double blocks = attribute(row, "blocks"), processors = attribute(row, "multiprocessors");
    if (on_gpu) {
        if (is_brief(row) || blocks >= 0.75 * processors) return;
        buf_printf(out,
                   "too few blocks. A grid of %.0f leaves %.0f of the %.0f multiprocessors idle",
                   blocks, processors - blocks, processors);
    } else {
        const json_t *grid = json_object_get(row, "grid");
        blocks = 1;
        for (size_t axis = 0; axis < 3; axis++)
            blocks *= json_number_value(json_array_get(grid, axis));
        double launched = blocks * json_get_number(row, "counted_calls");
        if (blocks == 0 || blocks >= FEW_BLOCKS ||
            global_requests(row) < BUSY_BLOCK_REQUESTS * launched)
            return;
        buf_printf(out,
                   "too few blocks. A grid of %.0f leaves most of a GPU's multiprocessors idle",
                   blocks);
    }
    buf_puts(out, ". Spread the work over more blocks.");
}

static void low_occupancy(Buf *out, const json_t *row, bool on_gpu) {
    double room = attribute(row, "resident_blocks") * attribute(row, "multiprocessors");
    double use = fmax(counter(row, "memory_throughput"), counter(row, "compute_throughput"));
    if (!on_gpu || is_brief(row) || room == 0 || attribute(row, "blocks") <= room ||
        attribute(row, "occupancy") > 0.5 || use >= 0.6)
        return;
    Str limiter = json_get_str(json_object_get(row, "launch"), "limiter");
    buf_printf(out, "low occupancy. It can reach only %s, limited by %s",
               format_percent(attribute(row, "occupancy")).text, limiter.data);
    if (str_is(limiter, "registers"))
        buf_printf(out, " (%.0f a thread). Try __launch_bounds__, or fewer live values.",
                   attribute(row, "registers"));
    else if (str_is(limiter, "shared memory"))
        buf_printf(out, " (%s bytes a block). Use less of it, or more threads a block.",
                   format_count(attribute(row, "shared_bytes")).text);
    else
        buf_printf(out, " (%.0f threads). Try 128 or 256.", attribute(row, "threads"));
}

static void spills(Buf *out, const json_t *row, bool on_gpu) {
    // printf's arguments take a few bytes of local memory too.
    enum { FEWEST_UNCOUNTED_BYTES = 64 };
    double bytes = attribute(row, "local_bytes"), requests = counter(row, "local_requests");
    bool counted = json_get_int(row, "counted_calls") > 0;
    bool matters = counted ? requests >= fmax(FEWEST_REQUESTS,
                                              (global_requests(row) + shared_requests(row)) / 4)
                           : bytes >= FEWEST_UNCOUNTED_BYTES;
    if (!on_gpu || bytes == 0 || is_brief(row) || !matters) return;
    buf_printf(out, "spills. Each thread keeps %s bytes in local memory", format_count(bytes).text);
    if (counted) buf_printf(out, ", which took %s requests", format_count(requests).text);
    buf_puts(out, ". Allow more registers, and index local arrays only by constants.");
}

static void accidental_doubles(Buf *out, const json_t *row, bool on_gpu) {
    (void)on_gpu;
    double doubles = counter(row, "double_instructions");
    double all = doubles + counter(row, "float_instructions");
    Str signature = json_get_str(row, "signature");
    Str parameters = str_slice(signature, (size_t)str_find(signature, "("), signature.len);
    if (doubles < FEWEST_REQUESTS || doubles < all / 10 || !str_contains(parameters, "float") ||
        str_contains(parameters, "double"))
        return;
    buf_printf(out,
               "double precision. It takes only floats, yet %s of its arithmetic is in double. If "
               "that is not meant, write 0.5f for 0.5.",
               format_percent(doubles / all).text);
}

json_t *counters_advice(const json_t *rows, bool on_gpu) {
    static Rule *const rules[] = {
        uncoalesced_access, bank_conflicts, global_contention, shared_contention, too_few_blocks,
        low_occupancy,      spills,         accidental_doubles};
    json_t *sentences = json_array();
    size_t said = 0, index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        Str name = json_get_str(row, "name");
        name = str_slice(name, 0, utf8_offset(name, LONGEST_NAME));
        for (size_t i = 0; i < countof(rules); i++) {
            Buf text = {0};
            rules[i](&text, row, on_gpu);
            if (text.len && said++ < MOST_SENTENCES)
                json_array_append_new(sentences,
                                      json_sprintf("%.*s: %s", STR_ARG(name), buf_text(&text)));
            buf_free(&text);
        }
    }
    if (said > MOST_SENTENCES)
        json_array_append_new(
            sentences, json_sprintf("There is more to say (%zu): select kernels with --kernel.",
                                    said - MOST_SENTENCES));
    return sentences;
}
