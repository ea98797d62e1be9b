// The progress bar, the table and the plot of a sweep.
#include "render/sweep.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "render/chart.h"
#include "render/page.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_LINES = 16 };

void sweep_show_progress(Frontend *frontend, ProgressBar *bar, const Sweep *sweep,
                         const Result *next, size_t done) {
    enum { WIDTH = 24, FULL = 0x2588, EMPTY = 0x2591 };
    DisplayKind kind = *bar->display_id ? DISPLAY_UPDATE : DISPLAY_NEW;
    if (kind == DISPLAY_NEW)
        snprintf(bar->display_id, sizeof bar->display_id, "sweep-%d-%.6f", (int)getpid(),
                 clock_seconds());
    Buf text = {0};
    size_t total = sweep_size(sweep);
    for (size_t i = 0; i < WIDTH; i++)
        utf8_encode(&text, i < done * WIDTH / total ? FULL : EMPTY);
    buf_printf(&text, " %zu/%zu  ", done, total);
    result_add_label(&text, next);
    frontend->display(frontend,
                      &(Display){.kind = kind, .id = bar->display_id, .text = buf_str(&text)});
    buf_free(&text);
}

static void add_row(Table *table, const Ranking *ranking, size_t point) {
    const Result *result = &ranking->results[point];
    size_t best = ranking_best_rival(ranking, point);
    table_row(table, point == best);
    for (size_t i = 0; i < ranking->sweep->dimensions.len; i++)
        table_cell(table, sweep_text(ranking->sweep, point, i));
    if (isnan(ranking_seconds(ranking, point))) {
        table_remark(table, result->problem ? result->problem : "interrupted");
        return;
    }
    const Samples *samples = result_samples_in(ranking->gpu, result);
    table_cell(table, result_median_text(ranking->gpu, result).text);
    table_cell(table, format_percent(samples->summary.stdev / samples->summary.mean).text);
    table_cell(table, format_count((double)samples->count).text);
    if (ranking->gpu)
        table_cell(table, result->wall.count ? result_median_text(false, result).text : "");
    Buf rate = {0};
    result_add_throughput(&rate, result);
    if (ranking->rates) table_cell(table, buf_text(&rate));
    buf_free(&rate);
    table_cell(table, ranking_standing(ranking, point, best).text);
}

static void add_table(Page *page, const Ranking *ranking) {
    Table table = {0};
    vec_each (dimension, &ranking->sweep->dimensions)
        table_column(&table, dimension->name, ALIGN_RIGHT);
    table_column(&table, ranking->gpu ? "GPU median" : "Wall median", ALIGN_RIGHT);
    table_column(&table, "Stdev", ALIGN_RIGHT);
    table_column(&table, "Runs", ALIGN_RIGHT);
    if (ranking->gpu) table_column(&table, "Wall median", ALIGN_RIGHT);
    if (ranking->rates) table_column(&table, "Throughput", ALIGN_RIGHT);
    table_column(&table, "", ALIGN_LEFT);
    for (size_t point = 0; point < ranking->count; point++)
        add_row(&table, ranking, point);
    page_table(page, &table);
}

static void add_sentences(Page *page, StrList sentences) {
    vec_each (sentence, &sentences)
        page_sentence(page, "%s", sentence->data);
}

static Picture draw_bars(const Ranking *ranking, ChartText text) {
    Bar *bars = arena_alloc(ranking->arena, ranking->count * sizeof *bars);
    bool single = ranking->sweep->dimensions.len == 1;
    for (size_t point = 0; point < ranking->count; point++) {
        double seconds = ranking_seconds(ranking, point);
        bars[point] =
            (Bar){single ? sweep_text(ranking->sweep, point, 0) : ranking->results[point].point,
                  seconds, .remark = isnan(seconds) ? "not timed" : NULL,
                  .marked = ranking_best_rival(ranking, point) == point};
    }
    text.x.title = single ? ranking->sweep->dimensions.items[0].name : NULL;
    return chart_bars(text, (Bars){bars, ranking->count, .horizontal = true});
}

// Values that are not sizes stand side by side in the order given, as they need not be numbers.
static Points evenly_spaced_line(const Ranking *ranking, size_t dimension, size_t first) {
    size_t length = sweep_length(ranking->sweep, dimension);
    Point *points = arena_alloc(ranking->arena, length * sizeof *points);
    for (size_t i = 0; i < length; i++)
        points[i] =
            (Point){(double)i,
                    ranking_seconds(ranking, first + i * sweep_stride(ranking->sweep, dimension))};
    return (Points){points, length};
}

static Picture draw_lines(const Ranking *ranking, ChartText text, size_t along) {
    const Dimension *dimension = &ranking->sweep->dimensions.items[along];
    text.x.title = dimension->name;
    text.x.log = text.y.log = along == ranking->size;
    NamedTick *ticks = arena_alloc(ranking->arena, dimension->texts.len * sizeof *ticks);
    if (along != ranking->size) {
        for (size_t i = 0; i < dimension->texts.len; i++)
            ticks[i] = (NamedTick){(double)i, dimension->texts.items[i]};
        text.x.named = ticks;
        text.x.named_count = dimension->texts.len;
    }
    Series lines[MAX_LINES];
    size_t count = 0;
    for (size_t first = 0; first < ranking->count && count < MAX_LINES; first++) {
        if (sweep_index(ranking->sweep, first, along) != 0) continue;
        Points points =
            (along == ranking->size ? ranking_line : evenly_spaced_line)(ranking, along, first);
        lines[count++] = (Series){ranking_line_name(ranking, along, first), points.items,
                                  points.len, .line = true, .dots = true};
    }
    return chart_plot(text, lines, count);
}

static void show_plot(Frontend *frontend, const Ranking *ranking) {
    const Sweep *sweep = ranking->sweep;
    size_t along = 0;
    for (size_t i = 1; i < sweep->dimensions.len; i++)
        if (sweep_length(sweep, i) > sweep_length(sweep, along)) along = i;
    if (ranking->size != RANKING_NO_SIZE) along = ranking->size;
    size_t lines = sweep_size(sweep) / sweep_length(sweep, along);

    ChartText text = {.title = ranking->results->name,
                      .note = ranking->results->on_gpu ? NULL : result_cpu_label,
                      .y = {ranking->gpu ? "median GPU time" : "median wall time", .seconds = true,
                            .time_unit = ranking->results->unit}};
    bool as_bars = lines > MAX_LINES || (lines == 1 && ranking->size == RANKING_NO_SIZE);
    Picture picture = as_bars ? draw_bars(ranking, text) : draw_lines(ranking, text, along);
    picture_show(&picture, frontend, DISPLAY_NEW, NULL);
}

void sweep_show(Frontend *frontend, const ProgressBar *bar, const Sweep *sweep,
                const ResultList *results, bool plot) {
    Arena arena = {0};
    Ranking ranking = ranking_new(sweep, results, &arena);
    size_t timed = 0;
    for (size_t point = 0; point < ranking.count; point++)
        timed += !isnan(ranking_seconds(&ranking, point));

    // A heading takes the progress bar's place, so that a client that ignores updates loses
    // nothing.
    Str heading = arena_printf(&arena, "%s: %zu of %zu points timed", ranking.results->name, timed,
                               sweep_size(sweep));
    frontend->display(frontend,
                      &(Display){.kind = DISPLAY_UPDATE, .id = bar->display_id, .text = heading});
    Page page = {0};
    add_table(&page, &ranking);
    if (!ranking.results->on_gpu) page_sentence(&page, "%s.", result_cpu_label);
    add_sentences(&page, ranking_scaling(&ranking));
    add_sentences(&page, ranking_warnings(&ranking));
    page_show(&page, frontend, DISPLAY_NEW, NULL);
    if (plot && timed) show_plot(frontend, &ranking);
    arena_free(&arena);
}
