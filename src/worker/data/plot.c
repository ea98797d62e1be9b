// cudacell::plot. A long line keeps the extremes of each short stretch, so no spike is lost; a
// large cloud of points keeps one in each cell of a grid about as fine as a dot.
#include "worker/data/reader.h"

#include <math.h>

enum { STRETCHES = 1200, GRID_COLUMNS = 320, GRID_ROWS = 160, FEW_POINTS = 5000 };

typedef struct {
    Reader x, y;
    bool has_x; // otherwise x is the index
    bool log_x, log_y;
    size_t undrawable;
    Vec(Point) points; // of the series being read
} Plot;

static bool next_block(Plot *plot) {
    if (plot->has_x) reader_next(&plot->x);
    return reader_next(&plot->y);
}

static Point point_at(const Plot *plot, size_t offset) {
    return (Point){plot->has_x ? plot->x.block[offset] : (double)(plot->y.first + offset),
                   plot->y.block[offset]};
}

static bool is_drawable(const Plot *plot, Point point) {
    return isfinite(point.x) && isfinite(point.y) && !(plot->log_x && point.x <= 0) &&
           !(plot->log_y && point.y <= 0);
}

enum { LEFTMOST, RIGHTMOST, LOWEST, HIGHEST, EXTREMES };

typedef struct {
    size_t count; // of drawable points
    size_t indices[EXTREMES];
    Point points[EXTREMES];
} Stretch;

static void stretch_add(Stretch *stretch, size_t index, Point point) {
    const Point *known = stretch->points;
    const bool beats[EXTREMES] = {point.x < known[LEFTMOST].x, known[RIGHTMOST].x < point.x,
                                  point.y < known[LOWEST].y, known[HIGHEST].y < point.y};
    for (size_t i = 0; i < EXTREMES; i++) {
        if (stretch->count && !beats[i]) continue;
        stretch->indices[i] = index;
        stretch->points[i] = point;
    }
    stretch->count++;
}

// Emits each extreme once, in the order of the data, or a gap when there were none.
static void stretch_end(Stretch *stretch, Plot *plot) {
    if (stretch->count == 0) vec_push(&plot->points, (Point){NAN, NAN});
    for (size_t from = 0; stretch->count;) {
        size_t next = EXTREMES;
        for (size_t i = 0; i < EXTREMES; i++)
            if (stretch->indices[i] >= from &&
                (next == EXTREMES || stretch->indices[i] < stretch->indices[next]))
                next = i;
        if (next == EXTREMES) break;
        vec_push(&plot->points, stretch->points[next]);
        from = stretch->indices[next] + 1;
    }
    stretch->count = 0;
}

static void keep_line(Plot *plot) {
    size_t count = plot->y.count, longest = count <= FEW_POINTS ? 1 : count / STRETCHES, end = 1;
    Stretch stretch = {0};
    while (next_block(plot)) {
        for (size_t i = 0; i < plot->y.len; i++) {
            Point point = point_at(plot, i);
            size_t index = plot->y.first + i;
            if (is_drawable(plot, point))
                stretch_add(&stretch, index, point);
            else
                plot->undrawable++;
            if (index + 1 < end && index + 1 < count) continue;
            stretch_end(&stretch, plot);
            // A logarithmic axis spreads the early points widely.
            end += plot->log_x && index / 100 < longest ? index / 100 + 1 : longest;
        }
    }
}

static Point on_axes(const Plot *plot, Point point) {
    return (Point){plot->log_x ? log(point.x) : point.x, plot->log_y ? log(point.y) : point.y};
}

static size_t grid_cell(double value, double min, double max, size_t cells) {
    double cell = (value - min) / (max - min) * (double)cells;
    return cell < (double)cells ? (size_t)cell : cells - 1;
}

static void keep_cloud(Plot *plot) {
    Stretch whole = {0};
    while (next_block(plot))
        for (size_t i = 0; i < plot->y.len; i++)
            if (is_drawable(plot, point_at(plot, i))) stretch_add(&whole, 0, point_at(plot, i));
    plot->undrawable += plot->y.count - whole.count;
    Point low = on_axes(plot, (Point){whole.points[LEFTMOST].x, whole.points[LOWEST].y});
    Point high = on_axes(plot, (Point){whole.points[RIGHTMOST].x, whole.points[HIGHEST].y});

    bool(*taken)[GRID_COLUMNS] = alloc_zeroed(GRID_ROWS * sizeof *taken);
    while (next_block(plot)) {
        for (size_t i = 0; i < plot->y.len; i++) {
            Point point = point_at(plot, i);
            if (!is_drawable(plot, point)) continue;
            Point at = on_axes(plot, point);
            bool *cell = &taken[grid_cell(at.y, low.y, high.y, GRID_ROWS)]
                               [grid_cell(at.x, low.x, high.x, GRID_COLUMNS)];
            if (!*cell) vec_push(&plot->points, point);
            *cell = true;
        }
    }
    free(taken);
}

// Fails the cell, if it must, before anything is allocated.
static size_t common_count(const Call *call) {
    const Argument *sized = call->values[0];
    for (size_t i = 0; i < call->value_count; i++)
        if (call->values[i]->count != CUDACELL_UNKNOWN_COUNT) sized = call->values[i];
    size_t count = call_count(call, sized);
    for (size_t i = 0; i < call->value_count; i++) {
        size_t own = call->values[i]->count;
        if (!call->size_count && own != CUDACELL_UNKNOWN_COUNT && own != count)
            call_fail(call, "the arrays have %zu and %zu values", own, count);
        Reader trial;
        reader_open(&trial, call, call->values[i], count);
    }
    return count;
}

static Str series_name(Arena *arena, const Call *call, size_t value, size_t number) {
    const Argument *labels = call->options[CUDACELL_LABELS];
    const char *name = call->values[value]->text;
    if (!name && labels && number < labels->count)
        name = ((const char *const *)labels->data)[number];
    if (name) return str_from(name);
    return call->value_count > 2 ? arena_printf(arena, "series %zu", number + 1) : str_from("");
}

void cudacell_plot(const Argument *arguments, size_t count) {
    unsigned options =
        OPTION(LABELS) | OPTION(POINTS) | OPTION(LOG_X) | OPTION(LOG_Y) | OPTION(IN_PLACE);
    Call call = call_begin((Signature){"plot", CALL_MAX_VALUES, 1, options}, arguments, count);
    size_t length = common_count(&call);
    Plot plot = {.has_x = call.value_count > 1 && !call.values[0]->text,
                 .log_x = call.options[CUDACELL_LOG_X],
                 .log_y = call.options[CUDACELL_LOG_Y]};
    if (plot.has_x) reader_open(&plot.x, &call, call.values[0], length);

    Arena arena = {0};
    PlotFigure drawn = {.dots = call.options[CUDACELL_POINTS]};
    for (size_t value = plot.has_x; value < call.value_count; value++) {
        plot.points.len = 0;
        reader_open(&plot.y, &call, call.values[value], length);
        if (drawn.dots && length > FEW_POINTS)
            keep_cloud(&plot);
        else
            keep_line(&plot);
        reader_close(&plot.y);
        Points kept = {arena_copy(&arena, plot.points.items, plot.points.len * sizeof(Point)),
                       plot.points.len};
        list_push(&arena, &drawn.series,
                  (FigureSeries){series_name(&arena, &call, value, value - plot.has_x), kept});
    }
    reader_close(&plot.x);

    Buf note = {0};
    if (length == 0) buf_puts(&note, "No values");
    if (plot.undrawable)
        buf_printf(&note, "%zu left out: NaN%s", plot.undrawable,
                   plot.log_x || plot.log_y ? ", infinite, or not above 0 on a log axis"
                                            : " or infinite");
    Figure figure = call_figure(&call, FIGURE_PLOT, buf_text(&note));
    figure.plot = drawn;
    call_show(&call, figure);
    arena_free(&arena);
    vec_free(&plot.points);
    buf_free(&note);
    call_end(&call);
}
