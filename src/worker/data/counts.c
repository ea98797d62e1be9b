// cudacell::histogram and cudacell::bars. Both take a fixed number of passes and keep only what
// can be drawn.
#include "base/histogram.h"
#include "worker/data/reader.h"

#include <math.h>

enum { SAMPLE_SIZE = 1 << 16 };

// One value from each of equal stretches, at a scrambled offset so that periodic data can't hide.
static size_t take_sample(Reader *reader, double *sample) {
    size_t stride = reader->count / SAMPLE_SIZE + 1, taken = 0;
    for (size_t from = 0; from < reader->count; from += stride) {
        size_t at = from + str_hash((Str){(const char *)&from, sizeof from}, 0) % stride;
        if (at >= reader->count) break;
        reader_load(reader, at, 1);
        if (isfinite(reader->block[0])) sample[taken++] = reader->block[0];
    }
    reader_load(reader, 0, 0);
    return taken;
}

static void plan_histogram(Histogram *histogram, Reader *reader, const Survey *survey) {
    const Argument *bins = reader->call->options[CUDACELL_BINS];
    const Argument *range = reader->call->options[CUDACELL_RANGE];
    HistogramPlan plan = {.whole = survey->finite,
                          .resolution = survey->whole,
                          .tail = 0.05,
                          .bins = bins ? (size_t)bins->numbers[0] : 0};
    double *sample = alloc_zeroed(SAMPLE_SIZE * sizeof *sample);
    if (range) {
        plan.whole.min = range->numbers[0];
        plan.whole.max = range->numbers[1];
        if (bins || plan.whole.min != floor(plan.whole.min)) plan.resolution = 0;
    } else {
        plan.sample = sample;
        plan.sample_count = take_sample(reader, sample);
    }
    histogram_init(histogram, &plan);
    free(sample);
}

void cudacell_histogram(const Argument *arguments, size_t count) {
    unsigned options = OPTION(BINS) | OPTION(RANGE) | OPTION(LOG_Y) | OPTION(IN_PLACE);
    Call call = call_begin((Signature){"histogram", 1, 1, options}, arguments, count);
    if (call.options[CUDACELL_BINS] && call.options[CUDACELL_BINS]->numbers[0] > HISTOGRAM_MAX_BINS)
        call_fail(&call, "at most %d bins can be drawn", HISTOGRAM_MAX_BINS);
    Reader reader;
    reader_open(&reader, &call, call.values[0], call_count(&call, call.values[0]));
    Survey survey = reader_survey(&reader);
    Histogram histogram;
    plan_histogram(&histogram, &reader, &survey);
    while (reader_next(&reader))
        for (size_t i = 0; i < reader.len; i++)
            if (isfinite(reader.block[i])) histogram_add(&histogram, reader.block[i]);
    reader_close(&reader);

    Buf note = {0};
    const Moments *finite = &survey.finite;
    buf_printf(&note, "%zu value%s", reader.count, reader.count == 1 ? "" : "s");
    if (finite->count)
        buf_printf(&note, ": min %g, mean %.4g, max %g, stdev %.3g", finite->min, finite->mean,
                   finite->max, moments_stdev(finite));
    survey_note_missing(&survey, &note, " left out");
    Figure figure = call_figure(&call, FIGURE_HISTOGRAM, buf_text(&note));
    figure.x.whole = survey.whole;
    if (call.text_count < 3) figure.y.label = str_from("count");
    figure.histogram = (HistogramFigure){.start = histogram.start,
                                         .width = histogram.width,
                                         .counts = {histogram.counts, histogram.bins},
                                         .low = histogram.low,
                                         .high = histogram.high,
                                         .below = histogram.below,
                                         .above = histogram.above};
    call_show(&call, figure);
    buf_free(&note);
    call_end(&call);
}

typedef struct {
    double values[FIGURE_MAX_BARS];
    size_t indices[FIGURE_MAX_BARS];
    size_t count;
} Kept;

// Keeps the largest in falling order, and the earlier of equal ones.
static void keep_largest(Reader *reader, size_t wanted, Kept *kept) {
    double threshold = -INFINITY;
    while (reader_next(reader)) {
        for (size_t i = 0; i < reader->len; i++) {
            double value = reader->block[i];
            if (!(value > threshold) || isinf(value)) continue;
            size_t at = kept->count < wanted ? kept->count++ : wanted - 1;
            for (; at > 0 && kept->values[at - 1] < value; at--) {
                kept->values[at] = kept->values[at - 1];
                kept->indices[at] = kept->indices[at - 1];
            }
            kept->values[at] = value;
            kept->indices[at] = reader->first + i;
            if (kept->count == wanted) threshold = kept->values[wanted - 1];
        }
    }
}

static void keep_sums(Reader *reader, size_t stride, Kept *kept) {
    kept->count = (reader->count + stride - 1) / stride;
    for (size_t bar = 0; bar < kept->count; bar++)
        kept->indices[bar] = bar * stride;
    while (reader_next(reader))
        for (size_t i = 0; i < reader->len; i++)
            if (stride == 1 || isfinite(reader->block[i]))
                kept->values[(reader->first + i) / stride] += reader->block[i];
}

static StrList bar_names(Arena *arena, const Argument *labels, const Kept *kept) {
    const char *const *texts = labels ? labels->data : NULL;
    StrList names = {0};
    for (size_t i = 0; i < kept->count; i++)
        list_push(arena, &names,
                  texts ? str_from(texts[kept->indices[i]])
                        : arena_printf(arena, "%zu", kept->indices[i]));
    return names;
}

void cudacell_bars(const Argument *arguments, size_t count) {
    enum { MAX_TOP = 100 };
    unsigned options =
        OPTION(LABELS) | OPTION(TOP) | OPTION(HORIZONTAL) | OPTION(LOG_Y) | OPTION(IN_PLACE);
    Call call = call_begin((Signature){"bars", 1, 1, options}, arguments, count);
    const Argument *labels = call.options[CUDACELL_LABELS], *top = call.options[CUDACELL_TOP];
    Reader reader;
    reader_open(&reader, &call, call.values[0], call_count(&call, call.values[0]));
    if (labels && labels->count < reader.count)
        call_fail(&call, "%zu bars have only %zu labels", reader.count, labels->count);
    if (top && top->numbers[0] > MAX_TOP) call_fail(&call, "top can be at most %d", MAX_TOP);

    Survey survey = reader_survey(&reader);
    Kept kept = {0};
    Buf note = {0};
    size_t stride = 1;
    if (top) {
        keep_largest(&reader, (size_t)top->numbers[0], &kept);
        buf_printf(&note, "The %zu largest of %zu", kept.count, reader.count);
    } else {
        while (stride * FIGURE_MAX_BARS < reader.count)
            stride *= 2;
        keep_sums(&reader, stride, &kept);
        if (stride > 1) buf_printf(&note, "Each bar is the sum of %zu neighbours", stride);
        if (reader.count == 0) buf_puts(&note, "No values");
    }
    reader_close(&reader);

    survey_note_missing(&survey, &note, " left out");
    Figure figure = call_figure(&call, FIGURE_BARS, buf_text(&note));
    figure.y.whole = survey.whole;
    figure.bars = (BarsFigure){.values = {kept.values, kept.count},
                               .stride = stride,
                               .horizontal = call.options[CUDACELL_HORIZONTAL]};
    Arena arena = {0};
    if (labels || top) figure.bars.names = bar_names(&arena, labels, &kept);
    call_show(&call, figure);
    arena_free(&arena);
    buf_free(&note);
    call_end(&call);
}
