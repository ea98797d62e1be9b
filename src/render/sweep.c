// The table and the plot of a sweep. A name that changes how much work there is, a size, is treated
// apart from those that change how it is done: points compete only with others of their size.
#include "analysis/doubt.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "render/chart.h"
#include "render/page.h"
#include "render/timing.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_LINES = 16 };
#define NO_SIZE SIZE_MAX

typedef struct {
    const Sweep *sweep;
    const Result *results;
    size_t count;
    size_t size;  // the dimension that is a size, or NO_SIZE
    bool gpu;     // whether every point has a GPU time
    bool rates;   // whether any has a throughput
    Arena *arena; // for labels
} View;

static size_t stride_of(const Sweep *sweep, size_t dimension) {
    size_t stride = 1;
    for (size_t i = dimension + 1; i < sweep->dimensions.len; i++)
        stride *= sweep->dimensions.items[i].texts.len;
    return stride;
}

static size_t length_of(const Sweep *sweep, size_t dimension) {
    return sweep->dimensions.items[dimension].texts.len;
}

size_t sweep_size(const Sweep *sweep) {
    return sweep->dimensions.len ? stride_of(sweep, 0) * length_of(sweep, 0) : 1;
}

size_t sweep_index(const Sweep *sweep, size_t point, size_t dimension) {
    return point / stride_of(sweep, dimension) % length_of(sweep, dimension);
}

static const char *value_text(const Sweep *sweep, size_t point, size_t dimension) {
    return sweep->dimensions.items[dimension].texts.items[sweep_index(sweep, point, dimension)];
}

void sweep_show_progress(Frontend *frontend, Sweep *sweep, const Result *next, size_t done) {
    enum { WIDTH = 24, FULL = 0x2588, EMPTY = 0x2591 };
    DisplayKind kind = *sweep->display_id ? DISPLAY_UPDATE : DISPLAY_NEW;
    if (kind == DISPLAY_NEW)
        snprintf(sweep->display_id, sizeof sweep->display_id, "sweep-%d-%.6f", (int)getpid(),
                 clock_seconds());
    Buf text = {0};
    size_t total = sweep_size(sweep);
    for (size_t i = 0; i < WIDTH; i++)
        utf8_encode(&text, i < done * WIDTH / total ? FULL : EMPTY);
    buf_printf(&text, " %zu/%zu  ", done, total);
    result_add_label(&text, next);
    frontend->display(frontend,
                      &(Display){.kind = kind, .id = sweep->display_id, .text = buf_str(&text)});
    buf_free(&text);
}

// NaN for a point without a time.
static double seconds_at(const View *view, size_t point) {
    if (point >= view->count) return NAN;
    const Samples *samples = result_samples_in(view->gpu, &view->results[point]);
    return samples->count ? samples->summary.median : NAN;
}

// 0 for a value that is not a number.
static double number_at(const View *view, size_t point, size_t dimension) {
    if (point >= view->count) return 0;
    return json_get_number(view->results[point].params,
                           view->sweep->dimensions.items[dimension].name);
}

static double work_at(const View *view, size_t point) {
    const Result *result = &view->results[point];
    return result_work(result, "--bytes") + result_work(result, "--flops") +
           result_work(result, "--items");
}

// The points that differ from `first` in one dimension alone: (its value, seconds), by rising
// value. They live in the arena.
static Series line_along(const View *view, size_t dimension, size_t first) {
    Point *points = arena_alloc(view->arena, length_of(view->sweep, dimension) * sizeof *points);
    size_t count = 0;
    for (size_t i = 0; i < length_of(view->sweep, dimension); i++) {
        size_t point = first + i * stride_of(view->sweep, dimension), at = count;
        Point next = {number_at(view, point, dimension), seconds_at(view, point)};
        if (!(next.x > 0 && next.y > 0)) continue;
        for (count++; at > 0 && points[at - 1].x > next.x; at--)
            points[at] = points[at - 1];
        points[at] = next;
    }
    return (Series){.points = points, .count = count, .line = true, .dots = true};
}

static double exponent_of(const Point *points, size_t count) {
    double *x = alloc_zeroed((2 * count + 1) * sizeof *x), *y = x + count;
    for (size_t i = 0; i < count; i++) {
        x[i] = points[i].x;
        y[i] = points[i].y;
    }
    double exponent = statistics_exponent(x, y, count);
    free(x);
    return exponent;
}

// The options say so when they can; otherwise a telling name does, or a time that keeps growing.
static bool is_size(const View *view, size_t dimension) {
    Series line = line_along(view, dimension, 0);
    if (line.count < 2) return false;
    if (view->rates) {
        Moments work = {0};
        for (size_t i = 0; i < length_of(view->sweep, dimension); i++) {
            size_t point = i * stride_of(view->sweep, dimension);
            if (seconds_at(view, point) > 0) moments_add(&work, work_at(view, point));
        }
        return work.max > 1.1 * work.min;
    }
    static const char *const names[] = {"n", "size", "len", "length", "count", "elements"};
    for (size_t i = 0; i < countof(names); i++)
        if (strcasecmp(view->sweep->dimensions.items[dimension].name, names[i]) == 0) return true;
    const Point *last = &line.points[line.count - 1];
    return line.count >= 3 && last->x >= 4 * line.points[0].x &&
           exponent_of(line.points, line.count) > 0.3 && exponent_of(last - 1, 2) > 0.6;
}

static View view_new(const Sweep *sweep, const ResultList *results, Arena *arena) {
    View view = {sweep, results->items, results->len, NO_SIZE, .arena = arena};
    bool all_gpu = true;
    for (size_t point = 0; point < view.count; point++) {
        const Result *result = &view.results[point];
        if (!result_is_timed(result)) continue;
        view.gpu |= result->gpu.count > 0;
        all_gpu &= result->gpu.count > 0;
        view.rates |= work_at(&view, point) > 0;
    }
    view.gpu &= all_gpu;
    for (size_t i = 0; i < sweep->dimensions.len && view.size == NO_SIZE; i++)
        if (is_size(&view, i)) view.size = i;
    return view;
}

static bool sizes_compete(const View *view) {
    return view->size != NO_SIZE && length_of(view->sweep, view->size) == sweep_size(view->sweep);
}

// Time for a unit of work, where the amount of work is known.
static double cost_at(const View *view, size_t point) {
    double work = view->rates           ? work_at(view, point)
                  : sizes_compete(view) ? number_at(view, point, view->size)
                                        : 1;
    return seconds_at(view, point) / work;
}

static bool are_rivals(const View *view, size_t point, size_t other) {
    return view->size == NO_SIZE || sizes_compete(view) ||
           sweep_index(view->sweep, other, view->size) ==
               sweep_index(view->sweep, point, view->size);
}

// The cheapest of the points that compete with this one; SIZE_MAX when none has a time.
static size_t best_rival(const View *view, size_t point) {
    size_t best = SIZE_MAX;
    for (size_t other = 0; other < view->count; other++)
        if (are_rivals(view, point, other) &&
            cost_at(view, other) < (best == SIZE_MAX ? INFINITY : cost_at(view, best)))
            best = other;
    return best;
}

// Whether a rival takes less time, for less work.
static bool wins_by_rate(const View *view, size_t point) {
    for (size_t other = 0; other < view->count; other++)
        if (are_rivals(view, point, other) && seconds_at(view, other) < seconds_at(view, point))
            return true;
    return false;
}

static Short standing(const View *view, size_t point, size_t best) {
    if (point == best) return format_short(wins_by_rate(view, point) ? "best rate" : "best");
    const Result *result = &view->results[point];
    if (sizes_compete(view) || best == SIZE_MAX || isnan(seconds_at(view, point)) ||
        work_at(view, point) != work_at(view, best) || !result->wall.count ||
        !view->results[best].wall.count)
        return (Short){0};
    Ratio ratio = result_speed_up_in(view->gpu, result, &view->results[best]);
    if (ratio.low <= 1) return format_short("no clear difference");
    return format_short("%s× slower", format_digits(ratio.ratio, 3).text);
}

static void add_row(Table *table, const View *view, size_t point) {
    const Result *result = &view->results[point];
    size_t best = best_rival(view, point);
    table_row(table, point == best);
    for (size_t i = 0; i < view->sweep->dimensions.len; i++)
        table_cell(table, value_text(view->sweep, point, i));
    if (isnan(seconds_at(view, point))) {
        table_remark(table, result->problem ? result->problem : "interrupted");
        return;
    }
    const Samples *samples = result_samples_in(view->gpu, result);
    table_cell(table, result_median_text(view->gpu, result).text);
    table_cell(table, format_percent(samples->summary.stdev / samples->summary.mean).text);
    table_cell(table, format_count((double)samples->count).text);
    if (view->gpu)
        table_cell(table, result->wall.count ? result_median_text(false, result).text : "");
    Buf rate = {0};
    result_add_throughput(&rate, result);
    if (view->rates) table_cell(table, buf_text(&rate));
    buf_free(&rate);
    table_cell(table, standing(view, point, best).text);
}

static void add_table(Page *page, const View *view) {
    Table table = {0};
    vec_each (dimension, &view->sweep->dimensions)
        table_column(&table, dimension->name, ALIGN_RIGHT);
    table_column(&table, view->gpu ? "GPU median" : "Wall median", ALIGN_RIGHT);
    table_column(&table, "Stdev", ALIGN_RIGHT);
    table_column(&table, "Runs", ALIGN_RIGHT);
    if (view->gpu) table_column(&table, "Wall median", ALIGN_RIGHT);
    if (view->rates) table_column(&table, "Throughput", ALIGN_RIGHT);
    table_column(&table, "", ALIGN_LEFT);
    for (size_t point = 0; point < view->count; point++)
        add_row(&table, view, point);
    page_table(page, &table);
}

// "T=float BLOCK=128": what a point has in the other dimensions.
static const char *line_name(const View *view, size_t dimension, size_t point) {
    const char *name = "";
    for (size_t i = 0; i < view->sweep->dimensions.len; i++)
        if (i != dimension)
            name = arena_printf(view->arena, "%s%s%s=%s", name, *name ? " " : "",
                                view->sweep->dimensions.items[i].name,
                                value_text(view->sweep, point, i))
                       .data;
    return name;
}

// Fixed costs flatten the small end, so the large end is given too when it says something else.
static void add_exponents(Page *page, const View *view) {
    const char *size = view->sweep->dimensions.items[view->size].name;
    for (size_t first = 0; first < view->count; first++) {
        if (sweep_index(view->sweep, first, view->size) != 0) continue;
        Series line = line_along(view, view->size, first);
        if (line.count < 2) continue;
        size_t upper = line.count < 6 ? 2 : 3;
        const Point *largest = line.points + line.count - upper;
        double overall = exponent_of(line.points, line.count), late = exponent_of(largest, upper);
        const char *name = line_name(view, view->size, first);
        Buf text = {0};
        buf_printf(&text, "Scaling exponent%s%s: time grows as %s^%.2f", *name ? " at " : "", name,
                   size, overall);
        if (fabs(late - overall) > 0.1)
            buf_printf(&text, " overall, and as %s^%.2f from %s=%s on", size, late, size,
                       format_number(largest->x).text);
        page_sentence(page, "%s.", buf_text(&text));
        buf_free(&text);
    }
}

// Each kind once, with the first point that deserves it.
static void add_doubts(Page *page, const View *view) {
    for (size_t kind = 0; kind < DOUBT_KINDS; kind++) {
        Buf sentence = {0}, other = {0};
        const char *first = "";
        size_t count = 0;
        for (size_t point = 0; point < view->count; point++)
            if (doubt_describe(&view->results[point], kind, count ? &other : &sentence) && !count++)
                first = view->results[point].point;
        if (count)
            page_sentence(page, "At %s%s: %s", first,
                          count > 1 ? format_short(" and %zu more", count - 1).text : "",
                          buf_text(&sentence));
        buf_free(&sentence);
        buf_free(&other);
    }
}

static Picture draw_bars(const View *view, ChartText text) {
    Bar *bars = arena_alloc(view->arena, view->count * sizeof *bars);
    bool single = view->sweep->dimensions.len == 1;
    for (size_t point = 0; point < view->count; point++) {
        double seconds = seconds_at(view, point);
        bars[point] = (Bar){single ? value_text(view->sweep, point, 0) : view->results[point].point,
                            seconds, .remark = isnan(seconds) ? "not timed" : NULL,
                            .marked = best_rival(view, point) == point};
    }
    text.x.title = single ? view->sweep->dimensions.items[0].name : NULL;
    return chart_bars(text, (Bars){bars, view->count, .horizontal = true});
}

// Values that are not sizes stand side by side in the order given, as they need not be numbers.
static Series evenly_spaced_line(const View *view, size_t dimension, size_t first) {
    size_t length = length_of(view->sweep, dimension);
    Point *points = arena_alloc(view->arena, length * sizeof *points);
    for (size_t i = 0; i < length; i++)
        points[i] =
            (Point){(double)i, seconds_at(view, first + i * stride_of(view->sweep, dimension))};
    return (Series){.points = points, .count = length, .line = true, .dots = true};
}

static Picture draw_lines(const View *view, ChartText text, size_t along) {
    const Dimension *dimension = &view->sweep->dimensions.items[along];
    text.x.title = dimension->name;
    text.x.log = text.y.log = along == view->size;
    NamedTick *ticks = arena_alloc(view->arena, dimension->texts.len * sizeof *ticks);
    if (along != view->size) {
        for (size_t i = 0; i < dimension->texts.len; i++)
            ticks[i] = (NamedTick){(double)i, dimension->texts.items[i]};
        text.x.named = ticks;
        text.x.named_count = dimension->texts.len;
    }
    Series lines[MAX_LINES];
    size_t count = 0;
    for (size_t first = 0; first < view->count && count < MAX_LINES; first++) {
        if (sweep_index(view->sweep, first, along) != 0) continue;
        lines[count] = (along == view->size ? line_along : evenly_spaced_line)(view, along, first);
        lines[count++].name = line_name(view, along, first);
    }
    return chart_plot(text, lines, count);
}

static void show_plot(Frontend *frontend, const View *view) {
    const Sweep *sweep = view->sweep;
    size_t along = 0;
    for (size_t i = 1; i < sweep->dimensions.len; i++)
        if (length_of(sweep, i) > length_of(sweep, along)) along = i;
    if (view->size != NO_SIZE) along = view->size;
    size_t lines = sweep_size(sweep) / length_of(sweep, along);

    ChartText text = {.title = view->results->name,
                      .note = view->results->on_gpu ? NULL : result_cpu_label,
                      .y = {view->gpu ? "median GPU time" : "median wall time", .seconds = true,
                            .time_unit = view->results->unit}};
    bool as_bars = lines > MAX_LINES || (lines == 1 && view->size == NO_SIZE);
    Picture picture = as_bars ? draw_bars(view, text) : draw_lines(view, text, along);
    picture_show(&picture, frontend, DISPLAY_NEW, NULL);
}

void sweep_show(Frontend *frontend, const Sweep *sweep, const ResultList *results, bool plot) {
    Arena arena = {0};
    View view = view_new(sweep, results, &arena);
    size_t timed = 0;
    for (size_t point = 0; point < view.count; point++)
        timed += !isnan(seconds_at(&view, point));

    // A heading takes the progress bar's place, so that a client that ignores updates loses
    // nothing.
    Str heading = arena_printf(&arena, "%s: %zu of %zu points timed", view.results->name, timed,
                               sweep_size(sweep));
    frontend->display(frontend,
                      &(Display){.kind = DISPLAY_UPDATE, .id = sweep->display_id, .text = heading});
    Page page = {0};
    add_table(&page, &view);
    if (!view.results->on_gpu) page_sentence(&page, "%s.", result_cpu_label);
    if (view.size != NO_SIZE) add_exponents(&page, &view);
    add_doubts(&page, &view);
    page_show(&page, frontend, DISPLAY_NEW, NULL);
    if (plot && timed) show_plot(frontend, &view);
    arena_free(&arena);
}
