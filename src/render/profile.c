// A sentence on the whole run, and a table each for kernels, transfers and ranges.
#include "render/profile.h"

#include "analysis/format.h"
#include "analysis/result.h"
#include "render/page.h"
#include "render/saved.h"

#include <math.h>

enum { SHOWN_ROWS = 20, SHOWN_NAME = 80 };

typedef struct {
    const json_t *reply;
    bool on_gpu;
    double device_seconds; // of all kernels and transfers, overlapping or not
} Profile;

static double total_time(const json_t *rows, size_t from) {
    double total = 0;
    for (size_t i = from; i < json_array_size(rows); i++)
        total += json_get_number(json_array_get(rows, i), "time");
    return total;
}

static Short share(double part, double whole) {
    return format_percent(whole > 0 ? part / whole : 0);
}

static Short shape(const json_t *sizes) {
    if (!json_is_array(sizes)) return format_short("varies");
    long long x = json_integer_value(json_array_get(sizes, 0));
    long long y = json_integer_value(json_array_get(sizes, 1));
    long long z = json_integer_value(json_array_get(sizes, 2));
    if (z > 1) return format_short("%lld×%lld×%lld", x, y, z);
    return y > 1 ? format_short("%lld×%lld", x, y) : format_short("%lld", x);
}

static void add_kernel_cells(Table *table, const json_t *row) {
    table_cell(table, format_seconds(json_get_number(row, "min")).text);
    table_cell(table, format_seconds(json_get_number(row, "max")).text);
    table_cell(table, shape(json_object_get(row, "grid")).text);
    table_cell(table, shape(json_object_get(row, "block")).text);
}

static void add_transfer_cells(Table *table, const json_t *row) {
    double bytes = json_get_number(row, "bytes"), seconds = json_get_number(row, "time");
    table_cell(table, format_si(bytes, "B").text);
    table_cell(table, seconds > 0 ? format_si(bytes / seconds, "B/s").text : "");
    table_cell(table, json_get_str(row, "host_memory").data);
}

static void add_range_cells(Table *table, const json_t *row) {
    const json_t *launched = json_object_get(row, "device_time");
    table_cell(table,
               json_is_number(launched) ? format_seconds(json_number_value(launched)).text : "");
}

typedef struct {
    const char *key, *heading;
    bool on_host; // its times are the host's, and its shares are of the wall time
    const char *own_headings[4];
    void (*add_own_cells)(Table *table, const json_t *row);
} Section;

static void add_section(Page *page, const Profile *profile, const Section *section) {
    const json_t *rows = json_object_get(profile->reply, section->key);
    size_t count = json_array_size(rows);
    if (count == 0) return;
    Table table = {0};
    const char *time = section->on_host ? "Host time" : profile->on_gpu ? "GPU time" : "CPU time";
    table_column(&table, section->heading, ALIGN_LEFT);
    const char *const headings[] = {"Calls", time, section->on_host ? "Of wall" : "Share", "Mean"};
    for (size_t i = 0; i < countof(headings); i++)
        table_column(&table, headings[i], ALIGN_RIGHT);
    for (size_t i = 0; i < countof(section->own_headings) && section->own_headings[i]; i++)
        table_column(&table, section->own_headings[i], ALIGN_RIGHT);

    double whole =
        section->on_host ? json_get_number(profile->reply, "wall") : profile->device_seconds;
    for (size_t i = 0; i < count && i < SHOWN_ROWS; i++) {
        const json_t *row = json_array_get(rows, i);
        double seconds = json_get_number(row, "time"), calls = json_get_number(row, "calls");
        table_row(&table, false);
        table_name(&table, json_get_str(row, "name"), SHOWN_NAME);
        table_cell(&table, format_count(calls).text);
        table_cell(&table, format_seconds(seconds).text);
        table_cell(&table, share(seconds, whole).text);
        table_cell(&table, format_seconds(seconds / calls).text);
        section->add_own_cells(&table, row);
    }
    if (count > SHOWN_ROWS) {
        table_row(&table, false);
        table_cell(&table, format_short("%zu more", count - SHOWN_ROWS).text);
        table_cell(&table, "");
        table_cell(&table, format_seconds(total_time(rows, SHOWN_ROWS)).text);
    }
    page_table(page, &table);
}

static void add_overview(Page *page, const Profile *profile) {
    double wall = json_get_number(profile->reply, "wall");
    double busy = json_get_number(profile->reply, "busy");
    Str obstacle = json_get_str(profile->reply, "obstacle");
    const char *device = profile->on_gpu ? "GPU" : "executor";
    Buf text = {0};
    buf_printf(&text, "Wall time %s", format_seconds(wall).text);
    if (json_get_bool(profile->reply, "narrowed"))
        buf_puts(&text, " between cudaProfilerStart and Stop");
    if (!profile->on_gpu) buf_printf(&text, " (%s)", result_cpu_label);
    if (obstacle.len)
        buf_printf(&text, ". Kernels and copies are not listed, because %s", obstacle.data);
    else if (profile->device_seconds == 0)
        buf_printf(&text, ". The %s was given no work", device);
    else
        buf_printf(&text, ". The %s was busy for %s and idle for %s of the time", device,
                   format_seconds(busy).text, share(fmax(0, wall - busy), wall).text);
    page_sentence(page, "%s.", buf_text(&text));
    buf_free(&text);
    double dropped = json_get_number(profile->reply, "dropped");
    if (dropped > 0)
        page_sentence(page, "%s event%s could not be kept, and the tables lack them.",
                      format_count(dropped).text, format_plural(dropped));
}

void profile_show(Frontend *frontend, const json_t *reply, bool on_gpu) {
    const Section sections[] = {
        {"kernels", "Kernel", false, {"Min", "Max", "Grid", "Block"}, add_kernel_cells},
        {"transfers", "Transfer", false, {"Bytes", "Rate", "Host memory"}, add_transfer_cells},
        {"ranges", "NVTX range", true, {on_gpu ? "GPU work" : "Executor work"}, add_range_cells},
    };
    Profile profile = {reply, on_gpu,
                       total_time(json_object_get(reply, "kernels"), 0) +
                           total_time(json_object_get(reply, "transfers"), 0)};
    Page page = {0};
    add_overview(&page, &profile);
    for (size_t i = 0; i < countof(sections); i++)
        add_section(&page, &profile, &sections[i]);
    const json_t *advice = json_object_get(reply, "advice");
    for (size_t i = 0; i < json_array_size(advice); i++)
        page_sentence(&page, "%s", json_str(json_array_get(advice, i)).data);
    page_show(&page, frontend, DISPLAY_NEW, NULL);
}

json_t *profile_json(const json_t *reply, const char *device, bool on_gpu) {
    static const char *const kept[] = {"wall",      "busy",   "dropped", "kernels",
                                       "transfers", "ranges", "advice"};
    json_t *document = saved_begin(device, on_gpu), *kernel;
    for (size_t i = 0; i < countof(kept); i++)
        json_object_set_new(document, kept[i], json_deep_copy(json_object_get(reply, kept[i])));
    if (json_get_str(reply, "obstacle").len) json_object_set_new(document, "busy", json_null());
    size_t index;
    json_array_foreach (json_object_get(document, "kernels"), index, kernel)
        if (!json_object_get(kernel, "counters"))
            json_object_set_new(kernel, "counters", json_object());
    return document;
}
