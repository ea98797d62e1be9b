// cudacell::image and cudacell::table, for values stored row by row. A large image is averaged over
// boxes of pixels; a large table keeps its corners.
#include "worker/data/reader.h"

#include <math.h>

enum { TABLE_MAX_ROWS = 20, TABLE_MAX_COLUMNS = 16 };
enum { TABLE_EDGE_ROWS = 6, TABLE_EDGE_COLUMNS = 5 };

static void open_matrix(Reader *reader, const Call *call, size_t per_cell, const char *sides) {
    if (call->size_count != 2) call_fail(call, "it needs %s", sides);
    if ((double)call->sizes[0] * (double)call->sizes[1] > 1e15) call_fail(call, "it is too large");
    reader_open(reader, call, call->values[0], call->sizes[0] * call->sizes[1] * per_cell);
}

typedef struct {
    size_t width, height;
    size_t stored, shown; // channels; alpha is not shown
    size_t columns, rows; // after averaging
    double min, max;      // the values that become 0 and 1
} Shape;

static double level(const Shape *shape, double value) {
    if (!(shape->max > shape->min)) return isnan(value) ? value : 0.5;
    return (value / 2 - shape->min / 2) / (shape->max / 2 - shape->min / 2);
}

// A NaN marks its whole box, so that a single one is still seen. The caller frees the result.
static float *average_boxes(Reader *reader, const Shape *shape) {
    size_t boxes = shape->columns * shape->rows;
    float *means = alloc_zeroed(boxes * shape->shown * sizeof *means);
    uint32_t *counts = alloc_zeroed(boxes * sizeof *counts);
    double across = (double)shape->columns / (double)shape->width;
    size_t x = 0, y = 0, channel = 0, row_start = 0, box = 0;
    while (reader_next(reader)) {
        for (size_t i = 0; i < reader->len; i++) {
            if (channel == 0) {
                box = row_start + (size_t)(((double)x + 0.5) * across);
                counts[box]++;
            }
            double value = level(shape, reader->block[i]);
            value = value < 0 ? 0 : value > 1 ? 1 : value;
            if (channel < shape->shown) means[box * shape->shown + channel] += (float)value;
            if (++channel < shape->stored) continue;
            channel = 0;
            if (++x < shape->width) continue;
            x = 0;
            row_start = ++y * shape->rows / shape->height * shape->columns;
        }
    }
    for (box = 0; box < boxes; box++)
        for (channel = 0; channel < shape->shown; channel++)
            means[box * shape->shown + channel] /= (float)counts[box];
    free(counts);
    return means;
}

static size_t stored_channels(const Call *call) {
    const Argument *values = call->values[0], *asked = call->options[CUDACELL_CHANNELS];
    if (values->lanes == 2 || values->lanes > 4)
        call_fail(call, "a pixel has 1, 3 or 4 channels, not %u", values->lanes);
    return values->lanes > 1 ? values->lanes : asked ? (size_t)asked->numbers[0] : 1;
}

static void choose_levels(Shape *shape, const Reader *reader, const Survey *survey) {
    const Argument *range = reader->call->options[CUDACELL_RANGE];
    if (range) {
        shape->min = range->numbers[0];
        shape->max = range->numbers[1];
    } else if (shape->shown == 1) {
        shape->min = survey->finite.min;
        shape->max = survey->finite.max;
    } else if (reader_is_integral(reader)) {
        shape->max = survey->finite.max > 255 ? 65535 : 255;
    } else {
        // A little above 1 is overshoot, and far above it is the scale of bytes.
        shape->max = survey->finite.max > 8 ? 255 : 1;
    }
}

void cudacell_image(const Argument *arguments, size_t count) {
    unsigned options = OPTION(RANGE) | OPTION(CHANNELS) | OPTION(GRAY) | OPTION(IN_PLACE);
    Call call = call_begin((Signature){"image", 1, 2, options}, arguments, count);
    Shape shape = {call.sizes[0], call.sizes[1], .stored = stored_channels(&call)};
    Reader reader;
    open_matrix(&reader, &call, shape.stored, "a width and a height");
    if (reader.count == 0) {
        Figure figure = call_figure(&call, FIGURE_TABLE, "An empty image");
        figure.table = (TableFigure){0};
        call_show(&call, figure);
        call_end(&call);
        return;
    }
    shape.shown = shape.stored == 1 ? 1 : 3;
    shape.columns = shape.width < FIGURE_MAX_IMAGE_SIDE ? shape.width : FIGURE_MAX_IMAGE_SIDE;
    shape.rows = shape.height < FIGURE_MAX_IMAGE_SIDE ? shape.height : FIGURE_MAX_IMAGE_SIDE;
    Survey survey = reader_survey(&reader);
    choose_levels(&shape, &reader, &survey);
    float *samples = average_boxes(&reader, &shape);
    reader_close(&reader);

    Buf note = {0};
    buf_printf(&note, "%zu × %zu", shape.width, shape.height);
    if (survey.finite.count)
        buf_printf(&note, ", from %g to %g", survey.finite.min, survey.finite.max);
    survey_note_missing(&survey, &note, survey.nans ? "; NaN is pink" : "");
    Figure figure = call_figure(&call, FIGURE_IMAGE, buf_text(&note));
    figure.image = (ImageFigure){.width = shape.width,
                                 .height = shape.height,
                                 .columns = shape.columns,
                                 .rows = shape.rows,
                                 .color = shape.shown == 3,
                                 .gray = call.options[CUDACELL_GRAY],
                                 .min = shape.min,
                                 .max = shape.max,
                                 .samples = {samples, shape.columns * shape.rows * shape.shown}};
    call_show(&call, figure);
    free(samples);
    buf_free(&note);
    call_end(&call);
}

// The rows or the columns that a table shows.
typedef struct {
    size_t count, limit, edge;
} Side;

static bool is_gap(Side side, size_t index) {
    return side.count > side.limit && index == side.edge;
}

static size_t next_shown(Side side, size_t index) {
    return is_gap(side, index) ? side.count - side.edge : index + 1;
}

static Str cell_text(Arena *arena, Reader *reader, size_t index) {
    reader_load(reader, index, 1);
    if (reader_is_integral(reader)) return arena_printf(arena, "%.0Lf", reader_exact(reader, 0));
    double value = reader->block[0];
    if (isnan(value)) return str_from("nan");
    return arena_printf(arena, value == floor(value) && fabs(value) < 1e9 ? "%.0f" : "%.6g", value);
}

// `names` may be NULL.
static Str heading_text(Arena *arena, Side side, size_t index, const char *const *names) {
    if (is_gap(side, index)) return str_from("…");
    return names ? str_from(names[index]) : arena_printf(arena, "[%zu]", index);
}

static TableFigure read_table(Arena *arena, Reader *reader, Side rows, Side columns,
                              const char *const *names) {
    TableFigure table = {0};
    list_push(arena, &table.headings, str_from(""));
    for (size_t column = 0; column < columns.count; column = next_shown(columns, column))
        list_push(arena, &table.headings, heading_text(arena, columns, column, names));
    for (size_t row = 0; row < rows.count; row = next_shown(rows, row)) {
        list_push(arena, &table.cells, heading_text(arena, rows, row, NULL));
        for (size_t column = 0; column < columns.count; column = next_shown(columns, column))
            list_push(arena, &table.cells,
                      is_gap(rows, row) || is_gap(columns, column)
                          ? str_from("…")
                          : cell_text(arena, reader, row * columns.count + column));
    }
    return table;
}

void cudacell_table(const Argument *arguments, size_t count) {
    Call call =
        call_begin((Signature){"table", 1, 2, OPTION(LABELS) | OPTION(IN_PLACE)}, arguments, count);
    Reader reader;
    open_matrix(&reader, &call, call.values[0]->lanes, "the numbers of rows and columns");
    Side rows = {call.sizes[0], TABLE_MAX_ROWS, TABLE_EDGE_ROWS};
    Side columns = {call.sizes[1] * call.values[0]->lanes, TABLE_MAX_COLUMNS, TABLE_EDGE_COLUMNS};
    const Argument *labels = call.options[CUDACELL_LABELS];
    if (labels && labels->count < columns.count)
        call_fail(&call, "%zu columns have only %zu labels", columns.count, labels->count);

    Arena arena = {0};
    Str note = arena_printf(&arena, "%zu × %zu", rows.count, columns.count);
    bool whole = reader.count && rows.count <= rows.limit && columns.count <= columns.limit;
    Figure figure = call_figure(&call, FIGURE_TABLE, whole ? "" : note.data);
    figure.table = read_table(&arena, &reader, rows, columns, labels ? labels->data : NULL);
    reader_close(&reader);
    call_show(&call, figure);
    arena_free(&arena);
    call_end(&call);
}
