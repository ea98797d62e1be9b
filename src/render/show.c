// The worker reduces a cell's data to what a picture can hold (worker/data/); this draws it. Sizes
// are taken from the payload, or checked against it, and never from the message alone.
#include "render/show.h"

#include "protocol/measure.h"
#include "render/chart.h"
#include "render/page.h"

#include <math.h>

enum { MAX_IMAGE_SIDE = 4096, MAX_SERIES = 64 };

// A copy, because a payload has no alignment. The caller frees it.
static void *unpack(Str payload, size_t item_size, size_t *count) {
    *count = payload.len / item_size;
    void *items = alloc_zeroed(payload.len + item_size);
    if (payload.len) memcpy(items, payload.data, payload.len);
    return items;
}

static ChartText chart_text(const json_t *message) {
    return (ChartText){
        .title = json_get_str(message, "title").data,
        .note = json_get_str(message, "note").data,
        .x = {.title = json_get_str(message, "x_label").data,
              .log = json_get_bool(message, "log_x"),
              .whole = json_get_bool(message, "whole_x")},
        .y = {.title = json_get_str(message, "y_label").data,
              .log = json_get_bool(message, "log_y"),
              .whole = json_get_bool(message, "whole_y")},
    };
}

static bool draw_histogram(const json_t *message, Str payload, Picture *picture) {
    Histogram histogram;
    if (payload.len != sizeof histogram) return false;
    memcpy(&histogram, payload.data, sizeof histogram);
    if (histogram.bins > HISTOGRAM_MAX_BINS) return false;
    *picture = chart_histogram(chart_text(message), &histogram, NAN);
    return true;
}

static bool draw_bars(const json_t *message, Str payload, Picture *picture) {
    size_t count = 0;
    double *values = unpack(payload, sizeof *values, &count);
    const json_t *names = json_object_get(message, "names");
    Bar *bars = alloc_zeroed((count + 1) * sizeof *bars);
    for (size_t i = 0; i < count; i++) {
        bars[i].value = values[i];
        if (json_array_size(names)) bars[i].name = json_str(json_array_get(names, i)).data;
    }
    *picture =
        chart_bars(chart_text(message), (Bars){bars, count, json_get_number(message, "stride"),
                                               json_get_bool(message, "horizontal")});
    free(bars);
    free(values);
    return true;
}

static bool draw_plot(const json_t *message, Str payload, Picture *picture) {
    size_t left = 0, count = 0;
    Point *points = unpack(payload, sizeof *points, &left), *next = points;
    Series series[MAX_SERIES];
    bool dots = json_get_bool(message, "points");
    const json_t *list = json_object_get(message, "series");
    for (; count < json_array_size(list) && count < MAX_SERIES; count++) {
        const json_t *one = json_array_get(list, count);
        size_t size = (size_t)json_get_int(one, "count");
        if (size > left) size = left;
        series[count] = (Series){json_get_str(one, "name").data, next, size, !dots, dots};
        next += size;
        left -= size;
    }
    *picture = chart_plot(chart_text(message), series, count);
    free(points);
    return true;
}

static bool draw_image(const json_t *message, Str payload, Picture *picture) {
    size_t count = 0;
    float *samples = unpack(payload, sizeof *samples, &count);
    Image image = {.samples = samples,
                   .columns = (size_t)json_get_int(message, "columns"),
                   .rows = (size_t)json_get_int(message, "rows"),
                   .channels = json_get_bool(message, "color") ? 3 : 1,
                   .width = json_get_number(message, "width"),
                   .height = json_get_number(message, "height"),
                   .min = json_get_number(message, "min"),
                   .max = json_get_number(message, "max"),
                   .gray = json_get_bool(message, "gray")};
    bool sound = image.columns <= MAX_IMAGE_SIDE && image.rows <= MAX_IMAGE_SIDE && count > 0 &&
                 count == image.columns * image.rows * image.channels && image.width >= 1 &&
                 image.height >= 1;
    if (sound) *picture = chart_image(chart_text(message), &image);
    free(samples);
    return sound;
}

// The first row holds the headings.
static void show_table(Frontend *frontend, const json_t *message, DisplayKind kind,
                       const char *id) {
    Page page = {0};
    Table table = {0};
    Str title = json_get_str(message, "title"), note = json_get_str(message, "note");
    if (title.len || note.len)
        page_sentence(&page, "%s%s%s", title.data, title.len && note.len ? ": " : "", note.data);
    size_t row_index, column;
    const json_t *row, *cell;
    json_array_foreach (json_object_get(message, "rows"), row_index, row) {
        if (row_index > 0) table_row(&table, false);
        json_array_foreach (row, column, cell) {
            if (row_index == 0)
                table_column(&table, json_str(cell).data, ALIGN_RIGHT);
            else
                table_cell(&table, json_str(cell).data);
        }
    }
    if (table.rows.len) page_table(&page, &table);
    page_show(&page, frontend, kind, id);
}

static void report_show(Frontend *frontend, const json_t *message, Str payload) {
    static const struct {
        const char *kind;
        bool (*draw)(const json_t *message, Str payload, Picture *picture);
    } charts[] = {{"histogram", draw_histogram},
                  {"bars", draw_bars},
                  {"plot", draw_plot},
                  {"image", draw_image}};

    Str kind = json_get_str(message, "kind");
    const char *id = json_string_value(json_object_get(message, "id"));
    DisplayKind how = id && json_get_bool(message, "update") ? DISPLAY_UPDATE : DISPLAY_NEW;
    if (str_is(kind, "table")) {
        show_table(frontend, message, how, id);
        return;
    }
    for (size_t i = 0; i < countof(charts); i++) {
        Picture picture;
        if (str_is(kind, charts[i].kind) && charts[i].draw(message, payload, &picture)) {
            picture_show(&picture, frontend, how, id);
            return;
        }
    }
    frontend_printf(frontend, STREAM_ERR, "A damaged picture from the cell was not shown.\n");
}

void figure_show(Frontend *frontend, const Figure *figure) {
    json_t *message = interim_load(figure->json);
    report_show(frontend, message, figure->payload);
    json_decref(message);
}
