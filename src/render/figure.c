// The worker reduces a cell's data to what a picture can hold (worker/data/); this draws it.
#include "render/figure.h"

#include "render/chart.h"
#include "render/page.h"

#include <math.h>

static AxisStyle axis_style(FigureAxis axis) {
    return (AxisStyle){.title = axis.label.data, .log = axis.log, .whole = axis.whole};
}

static Picture draw_histogram(ChartText text, const HistogramFigure *figure) {
    Histogram histogram = {.start = figure->start,
                           .width = figure->width,
                           .low = figure->low,
                           .high = figure->high,
                           .below = figure->below,
                           .above = figure->above};
    vec_each (count, &figure->counts)
        histogram.counts[histogram.bins++] = *count;
    return chart_histogram(text, &histogram, NAN);
}

static Picture draw_bars(ChartText text, const BarsFigure *figure) {
    Vec(Bar) bars = {0};
    for (size_t i = 0; i < figure->values.len; i++)
        vec_push(&bars, (Bar){.name = figure->names.len ? figure->names.items[i].data : NULL,
                              .value = figure->values.items[i]});
    Picture picture =
        chart_bars(text, (Bars){bars.items, bars.len, (double)figure->stride, figure->horizontal});
    vec_free(&bars);
    return picture;
}

static Picture draw_plot(ChartText text, const PlotFigure *figure) {
    Series series[FIGURE_MAX_SERIES];
    size_t count = 0;
    vec_each (one, &figure->series)
        series[count++] = (Series){one->name.data, one->points.items, one->points.len,
                                   .line = !figure->dots, .dots = figure->dots};
    return chart_plot(text, series, count);
}

static Picture draw_image(ChartText text, const ImageFigure *figure) {
    return chart_image(text, &(Image){.samples = figure->samples.items,
                                      .columns = figure->columns,
                                      .rows = figure->rows,
                                      .channels = figure->color ? 3 : 1,
                                      .width = (double)figure->width,
                                      .height = (double)figure->height,
                                      .min = figure->min,
                                      .max = figure->max,
                                      .gray = figure->gray});
}

static void show_table(Frontend *frontend, const Figure *figure, DisplayKind kind, const char *id) {
    Page page = {0};
    Table table = {0};
    Str title = figure->title, note = figure->note;
    if (title.len || note.len)
        page_sentence(&page, "%s%s%s", title.data, title.len && note.len ? ": " : "", note.data);
    const StrList *headings = &figure->table.headings, *cells = &figure->table.cells;
    vec_each (heading, headings)
        table_column(&table, heading->data, ALIGN_RIGHT);
    for (size_t first = 0; first < cells->len; first += headings->len) {
        table_row(&table, false);
        for (size_t column = 0; column < headings->len; column++)
            table_cell(&table, cells->items[first + column].data);
    }
    if (headings->len) page_table(&page, &table);
    page_show(&page, frontend, kind, id);
}

void figure_show(Frontend *frontend, const Figure *figure) {
    const char *id = figure->id.len ? figure->id.data : NULL;
    DisplayKind kind = figure->is_update ? DISPLAY_UPDATE : DISPLAY_NEW;
    ChartText text = {figure->title.data, figure->note.data, axis_style(figure->x),
                      axis_style(figure->y)};
    Picture picture;
    switch (figure->kind) {
    case FIGURE_HISTOGRAM: picture = draw_histogram(text, &figure->histogram); break;
    case FIGURE_BARS: picture = draw_bars(text, &figure->bars); break;
    case FIGURE_PLOT: picture = draw_plot(text, &figure->plot); break;
    case FIGURE_IMAGE: picture = draw_image(text, &figure->image); break;
    default: show_table(frontend, figure, kind, id); return;
    }
    picture_show(&picture, frontend, kind, id);
}
