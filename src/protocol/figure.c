#include "protocol/figure.h"

#include "base/histogram.h"

// A list of plain numbers as one run of bytes, since an image has millions.
#define code_packed(codec, list)                                                                   \
    do {                                                                                           \
        size_t item_size = sizeof *(list)->items;                                                  \
        Str bytes = {(const char *)(list)->items, (list)->len * item_size};                        \
        codec_str(codec, &bytes);                                                                  \
        codec_require(codec, bytes.len % item_size == 0);                                          \
        if ((codec)->out) break;                                                                   \
        (list)->items = (void *)bytes.data;                                                        \
        (list)->len = bytes.len / item_size;                                                       \
    } while (0)

static void code_histogram(Codec *codec, HistogramFigure *histogram) {
    codec_real(codec, &histogram->start);
    codec_real(codec, &histogram->width);
    code_packed(codec, &histogram->counts);
    codec_real(codec, &histogram->low);
    codec_real(codec, &histogram->high);
    codec_u64(codec, &histogram->below);
    codec_u64(codec, &histogram->above);
    codec_require(codec, histogram->counts.len <= HISTOGRAM_MAX_BINS);
}

static void code_bars(Codec *codec, BarsFigure *bars) {
    code_packed(codec, &bars->values);
    codec_strs(codec, &bars->names);
    codec_u64(codec, &bars->stride);
    codec_bool(codec, &bars->horizontal);
    codec_require(codec, bars->values.len <= FIGURE_MAX_BARS && bars->stride >= 1);
    codec_require(codec, !bars->names.len || bars->names.len == bars->values.len);
}

static void code_series(Codec *codec, FigureSeries *series) {
    codec_str(codec, &series->name);
    code_packed(codec, &series->points);
}

static void code_plot(Codec *codec, PlotFigure *plot) {
    codec_list(codec, &plot->series, code_series);
    codec_bool(codec, &plot->dots);
    codec_require(codec, plot->series.len <= FIGURE_MAX_SERIES);
}

static void code_side(Codec *codec, uint64_t *whole, uint64_t *reduced) {
    codec_u64(codec, whole);
    codec_u64(codec, reduced);
    codec_require(codec, *reduced >= 1 && *reduced <= *whole && *reduced <= FIGURE_MAX_IMAGE_SIDE);
}

static void code_image(Codec *codec, ImageFigure *image) {
    code_side(codec, &image->width, &image->columns);
    code_side(codec, &image->height, &image->rows);
    codec_bool(codec, &image->color);
    codec_bool(codec, &image->gray);
    codec_real(codec, &image->min);
    codec_real(codec, &image->max);
    code_packed(codec, &image->samples);
    codec_require(codec,
                  image->samples.len == image->columns * image->rows * (image->color ? 3 : 1));
}

static void code_table(Codec *codec, TableFigure *table) {
    codec_strs(codec, &table->headings);
    codec_strs(codec, &table->cells);
    size_t columns = table->headings.len;
    codec_require(codec, columns ? table->cells.len % columns == 0 : table->cells.len == 0);
}

static void code_axis(Codec *codec, FigureAxis *axis) {
    codec_str(codec, &axis->label);
    codec_bool(codec, &axis->log);
    codec_bool(codec, &axis->whole);
}

void figure_code(Codec *codec, Figure *figure) {
    codec_enum(codec, &figure->kind, FIGURE_KIND_COUNT);
    codec_str(codec, &figure->title);
    codec_str(codec, &figure->note);
    code_axis(codec, &figure->x);
    code_axis(codec, &figure->y);
    codec_str(codec, &figure->id);
    codec_bool(codec, &figure->is_update);
    codec_require(codec, figure->id.len || !figure->is_update);
    switch (figure->kind) {
    case FIGURE_HISTOGRAM: code_histogram(codec, &figure->histogram); break;
    case FIGURE_BARS: code_bars(codec, &figure->bars); break;
    case FIGURE_PLOT: code_plot(codec, &figure->plot); break;
    case FIGURE_IMAGE: code_image(codec, &figure->image); break;
    case FIGURE_TABLE: code_table(codec, &figure->table); break;
    case FIGURE_KIND_COUNT: break;
    }
}
