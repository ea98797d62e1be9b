// The counters of each kernel: joined to the rows of the profile, and shown as two tables. A column
// that no kernel has a figure for is left out, which is how one table serves both devices.
#include "render/counters.h"

#include "analysis/format.h"
#include "render/page.h"

enum { SHOWN_KERNELS = 20, SHOWN_NAME = 60 };

double counter(const json_t *row, const char *key) {
    return json_get_number(json_object_get(row, "counters"), key);
}

// The worker weighs shares by time, so that launches add up.
static void restore_shares(json_t *counters) {
    static const char *const shares[][2] = {
        {"memory_seconds", "memory_throughput"},
        {"compute_seconds", "compute_throughput"},
        {"occupied_seconds", "achieved_occupancy"},
        {"busiest_atomic_unit_seconds", "busiest_atomic_unit"},
        {"mean_atomic_unit_seconds", "mean_atomic_unit"},
    };
    double seconds = json_get_number(counters, "seconds");
    for (size_t i = 0; i < countof(shares); i++) {
        if (!json_object_get(counters, shares[i][0])) continue;
        double weighted = json_get_number(counters, shares[i][0]);
        json_object_set_new(counters, shares[i][1], json_finite(weighted / seconds));
        json_object_del(counters, shares[i][0]);
    }
}

void counters_attach(json_t *reply) {
    static const char *const copied[] = {"counters", "signature", "lines", "launch"};
    json_t *by_name = json_object(), *counted, *row;
    size_t index;
    json_array_foreach (json_object_get(reply, "counted"), index, counted)
        json_object_set(by_name, json_get_str(counted, "name").data, counted);
    json_array_foreach (json_object_get(reply, "kernels"), index, row) {
        counted = json_object_get(by_name, json_get_str(row, "name").data);
        if (!counted) continue;
        restore_shares(json_object_get(counted, "counters"));
        json_object_set(row, "counted_calls", json_object_get(counted, "calls"));
        for (size_t i = 0; i < countof(copied); i++)
            json_object_set(row, copied[i], json_object_get(counted, copied[i]));
    }
    json_decref(by_name);
}

typedef enum { AS_COUNT, AS_SHARE, AS_RATIO, AS_PART, AS_BYTES, AS_TEXT } Form;

typedef struct {
    const char *heading;
    Form form;
    const char *group, *key; // the figure is row[group][key]
    const char *whole;       // what it is divided by, for AS_RATIO and AS_PART
} Column;

static const Column use_columns[] = {
    {"Memory of peak", AS_SHARE, "counters", "memory_throughput", NULL},
    {"Compute of peak", AS_SHARE, "counters", "compute_throughput", NULL},
    {"Occupancy", AS_SHARE, "counters", "achieved_occupancy", NULL},
    {"Its limit", AS_SHARE, "launch", "occupancy", NULL},
    {"Set by", AS_TEXT, "launch", "limiter", NULL},
    {"Registers", AS_COUNT, "launch", "registers", NULL},
    {"Shared", AS_BYTES, "launch", "shared_bytes", NULL},
    {"Local", AS_BYTES, "launch", "local_bytes", NULL},
    {0},
};

static const Column access_columns[] = {
    {"Sectors a load", AS_RATIO, "counters", "global_load_sectors", "global_load_requests"},
    {"Sectors a store", AS_RATIO, "counters", "global_store_sectors", "global_store_requests"},
    {"Load conflicts", AS_COUNT, "counters", "shared_load_bank_conflicts", NULL},
    {"Store conflicts", AS_COUNT, "counters", "shared_store_bank_conflicts", NULL},
    {"Global atomics", AS_COUNT, "counters", "global_atomic_requests", NULL},
    {"Shared atomics", AS_COUNT, "counters", "shared_atomic_requests", NULL},
    {"Divergent branches", AS_PART, "counters", "divergent_branches", "branches"},
    {0},
};

static const json_t *figure(const json_t *row, const Column *column) {
    return json_object_get(json_object_get(row, column->group), column->key);
}

static Short cell_text(const json_t *row, const Column *column) {
    const json_t *given = figure(row, column);
    double value = json_number_value(given),
           whole = column->whole ? counter(row, column->whole) : 1;
    if (!given || json_is_null(given) || whole == 0) return format_short("-");
    switch (column->form) {
    case AS_COUNT: return format_count(value);
    case AS_RATIO: return format_short("%.1f", value / whole);
    case AS_BYTES: return format_short("%s B", format_count(value).text);
    case AS_TEXT: return format_short("%s", json_str(given).data);
    default: return format_percent(value / whole);
    }
}

static bool is_filled(const json_t *rows, const Column *column) {
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row)
        if (figure(row, column)) return true;
    return false;
}

static void add_table(Page *page, const json_t *rows, const Column *columns) {
    Vec(const Column *) filled = {0};
    for (const Column *column = columns; column->heading; column++)
        if (is_filled(rows, column)) vec_push(&filled, column);
    if (!filled.len) return;
    Table table = {0};
    table_column(&table, "Kernel", ALIGN_LEFT);
    vec_each (column, &filled)
        table_column(&table, (*column)->heading, ALIGN_RIGHT);
    for (size_t i = 0; i < json_array_size(rows) && i < SHOWN_KERNELS; i++) {
        const json_t *row = json_array_get(rows, i);
        table_row(&table, false);
        table_name(&table, json_get_str(row, "name"), SHOWN_NAME);
        vec_each (column, &filled)
            table_cell(&table, cell_text(row, *column).text);
    }
    page_table(page, &table);
    vec_free(&filled);
}

double counters_launches(const json_t *reply, const char *key) {
    double total = 0;
    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(reply, "kernels"), index, row)
        total += json_get_number(row, key);
    return total;
}

static void add_overview(Page *page, const json_t *reply, const json_t *rows, bool on_gpu) {
    Str obstacle = json_get_str(reply, "counters_obstacle");
    double launched = counters_launches(reply, "calls");
    double counted = counters_launches(reply, "counted_calls");
    if (obstacle.len)
        page_sentence(page, "The GPU's counters are %s: %s.",
                      counted ? "incomplete" : "not available", obstacle.data);
    else if (counted == 0)
        page_sentence(page, "Nothing was counted: %s.",
                      launched == 0 ? "no kernel ran"
                      : on_gpu      ? "no kernel outside a graph was launched and selected"
                                    : "no kernel's name matches --kernel");
    if (counted == 0) return;
    page_sentence(
        page, "Counters of %s of %s launch%s%s", format_count(counted).text,
        format_count(launched).text, launched == 1 ? "" : "es",
        on_gpu ? ". Each was replayed alone: its time is that of one pass, and nothing overlaps it."
               : ", counted exactly by the CPU executor.");
    if (json_array_size(rows) > SHOWN_KERNELS)
        page_sentence(page, "The %d slowest kernels are listed; --json has all.", SHOWN_KERNELS);
}

void counters_show(Frontend *frontend, json_t *reply, bool on_gpu) {
    if (!json_object_get(reply, "counted")) return;
    json_t *rows = json_array(), *row;
    size_t index;
    json_array_foreach (json_object_get(reply, "kernels"), index, row)
        if (json_object_get(row, "counted_calls")) json_array_append(rows, row);

    Page page = {0};
    add_overview(&page, reply, rows, on_gpu);
    add_table(&page, rows, use_columns);
    add_table(&page, rows, access_columns);
    json_t *advice = counters_advice(rows, on_gpu), *sentence;
    json_array_foreach (advice, index, sentence)
        page_sentence(&page, "%s", json_str(sentence).data);
    json_array_extend(json_object_get(reply, "advice"), advice);
    json_decref(advice);
    page_show(&page, frontend, DISPLAY_NEW, NULL);
    Picture roofline;
    if (on_gpu && counters_roofline(&roofline, rows, json_object_get(reply, "peaks")))
        picture_show(&roofline, frontend, DISPLAY_NEW, NULL);
    json_decref(rows);
}
