// Each thread gets rows for its ranges, marks and calls, and each stream one for its work and one
// for the ranges that launched it. Threads and streams beyond a limit share rows.
#include "render/timeline_rows.h"

#include "base/arena.h"
#include "base/utf8.h"
#include "render/page.h"

#include <math.h>

enum { MAX_THREADS = 5, MAX_DEPTH = 6, MAX_STREAMS = 8, GAP_PARTS = 200 };
enum { TWIN_COLUMNS = 72, TWIN_NARROW = 3 };

typedef struct {
    TimelineRow ranges[MAX_DEPTH], marks, calls;
} ThreadRows;

typedef struct {
    uint32_t id;
    TimelineRow work, launchers;
    const Activity *last_launcher;
} StreamRows;

typedef struct {
    const Timeline *timeline;
    ThreadRows threads[MAX_THREADS];
    StreamRows streams[MAX_STREAMS + 1]; // the one after those counted is for all others
    size_t stream_count;
    TimelineRow migrations;
    size_t too_deep;
} Layout;

static uint64_t row_end(const TimelineRow *row) {
    return row->slices.len ? vec_last(&row->slices).end : 0;
}

// Only the part beyond what the row already shows.
static void add_slice(TimelineRow *row, const Activity *when, const Activity *event) {
    uint64_t reached = row_end(row);
    if (when->end < reached) return;
    vec_push(&row->slices,
             (Slice){when->start > reached ? when->start : reached, when->end, event});
}

static void add_host_event(Layout *layout, const Activity *event) {
    size_t index = timeline_thread(layout->timeline, event);
    ThreadRows *thread = &layout->threads[index < MAX_THREADS ? index : MAX_THREADS - 1];
    if (event->kind != TRACE_RANGE) {
        add_slice(event->kind == TRACE_MARK ? &thread->marks : &thread->calls, event, event);
        return;
    }
    size_t depth = 0;
    while (depth < MAX_DEPTH && row_end(&thread->ranges[depth]) > event->start)
        depth++;
    if (depth < MAX_DEPTH)
        add_slice(&thread->ranges[depth], event, event);
    else
        layout->too_deep++;
}

typedef struct {
    uint32_t id;
    uint64_t time;
} StreamLoad;

static int by_falling_load(const void *left, const void *right) {
    const StreamLoad *a = *(StreamLoad *const *)left, *b = *(StreamLoad *const *)right;
    return (a->time < b->time) - (a->time > b->time);
}

static int by_stream_id(const void *left, const void *right) {
    const StreamRows *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

// The busiest streams get rows of their own.
static void choose_streams(Layout *layout) {
    Arena arena = {0};
    Map by_id = {0};
    Vec(StreamLoad *) loads = {0};
    for (size_t i = 0; i < layout->timeline->count; i++) {
        const Activity *work = &layout->timeline->events[i];
        if (!trace_kind_is_work(work->kind) || work->kind == TRACE_MIGRATION) continue;
        Str key = {(const char *)&work->stream, sizeof work->stream};
        StreamLoad *load = map_get(&by_id, key);
        if (!load) {
            load = arena_copy(&arena, &(StreamLoad){.id = work->stream}, sizeof *load);
            map_put(&by_id, key, load);
            vec_push(&loads, load);
        }
        load->time += work->end - work->start;
    }
    if (loads.len) qsort((void *)loads.items, loads.len, sizeof(StreamLoad *), by_falling_load);
    for (size_t i = 0; i < loads.len && i < MAX_STREAMS; i++)
        layout->streams[layout->stream_count++].id = loads.items[i]->id;
    qsort(layout->streams, layout->stream_count, sizeof(StreamRows), by_stream_id);
    vec_free(&loads);
    map_free(&by_id);
    arena_free(&arena);
}

static void add_work(Layout *layout, const Activity *work) {
    StreamRows *stream = layout->streams;
    while (stream < layout->streams + layout->stream_count && stream->id != work->stream)
        stream++;
    // One range's work is one slice, but not across a gap that should be seen.
    bool follows = work->start <= row_end(&stream->work) + layout->timeline->length / GAP_PARTS;
    add_slice(&stream->work, work, work);
    const Activity *launcher = timeline_launcher(layout->timeline, work);
    TimelineRow *row = &stream->launchers;
    if (launcher && (!follows || launcher != stream->last_launcher))
        add_slice(row, work, launcher);
    else if (row->slices.len && vec_last(&row->slices).event == launcher &&
             work->end > row_end(row))
        vec_last(&row->slices).end = work->end;
    stream->last_launcher = launcher;
}

// Takes the row, unless it is empty. `group` is where the rows that belong together begin.
static void keep_row(TimelineRows *rows, TimelineRow *row, size_t group, Short label) {
    if (!row->slices.len) return;
    row->label = label;
    row->starts_group = rows->rows.len == group;
    vec_push(&rows->rows, *row);
}

static void keep_thread(TimelineRows *rows, Layout *layout, size_t index) {
    size_t count = layout->timeline->threads.len, group = rows->rows.len;
    Short who = count == 1 ? format_short("Host") : format_short("Thread %zu", index + 1);
    if (index == MAX_THREADS - 1 && count > MAX_THREADS)
        who = format_short("Threads %zu–%zu", index + 1, count);
    ThreadRows *thread = &layout->threads[index];
    for (size_t depth = 0; depth < MAX_DEPTH; depth++)
        keep_row(rows, &thread->ranges[depth], group,
                 depth ? (Short){0} : format_short("%s ranges", who.text));
    keep_row(rows, &thread->marks, group, format_short("%s marks", who.text));
    keep_row(rows, &thread->calls, group, format_short("%s calls", who.text));
}

static void keep_streams(TimelineRows *rows, Layout *layout) {
    size_t named = layout->stream_count;
    for (size_t i = 0; i <= named; i++) {
        StreamRows *stream = &layout->streams[i];
        size_t group = rows->rows.len;
        keep_row(rows, &stream->work, group,
                 i < named ? format_short("Stream %u", stream->id) : format_short("Other streams"));
        keep_row(rows, &stream->launchers, group, format_short("launched in"));
    }
}

TimelineRows timeline_rows(const Timeline *timeline) {
    Layout layout = {.timeline = timeline};
    choose_streams(&layout);
    for (size_t i = 0; i < timeline->count; i++) {
        const Activity *event = &timeline->events[i];
        if (event->kind == TRACE_MIGRATION)
            add_slice(&layout.migrations, event, event);
        else if (trace_kind_is_work(event->kind))
            add_work(&layout, event);
        else
            add_host_event(&layout, event);
    }
    TimelineRows rows = {.too_deep = layout.too_deep};
    for (size_t i = 0; i < MAX_THREADS; i++)
        keep_thread(&rows, &layout, i);
    keep_streams(&rows, &layout);
    keep_row(&rows, &layout.migrations, rows.rows.len, format_short("Managed memory"));
    return rows;
}

void timeline_rows_free(TimelineRows *rows) {
    vec_each (row, &rows->rows)
        vec_free(&row->slices);
    vec_free(&rows->rows);
}

double timeline_column(const Timeline *timeline, uint64_t time, size_t columns) {
    return fmin((double)time / (double)timeline->length, 1 - 1e-12) * (double)columns;
}

Stripe *timeline_stripes(const Timeline *timeline, const TimelineRow *row, size_t columns,
                         double narrow) {
    Stripe *stripes = alloc_zeroed(columns * sizeof *stripes);
    vec_each (slice, &row->slices) {
        double from = timeline_column(timeline, slice->start, columns);
        double to = timeline_column(timeline, slice->end, columns);
        for (size_t column = (size_t)from; to - from < narrow && column <= (size_t)to; column++) {
            Stripe *stripe = &stripes[column];
            double share = fmin(to, (double)column + 1) - fmax(from, (double)column);
            stripe->covered += share;
            if (share >= stripe->most) *stripe = (Stripe){slice->event, share, stripe->covered};
        }
    }
    return stripes;
}

// "[name    ]", or from a mark on "^name".
static void write_slice(uint32_t *cells, size_t from, size_t end, const char *name, bool is_mark) {
    Str rest = str_from(name);
    cells[from] = is_mark ? '^' : '[';
    for (size_t i = from + 1; i < end; i++) {
        uint32_t code = ' ';
        size_t len = rest.len ? utf8_decode(rest, &code) : 0;
        cells[i] = len && code > ' ' ? code : ' ';
        rest = str_slice(rest, len ? len : 1, rest.len);
    }
    if (!is_mark) cells[end - 1] = ']';
}

static void fill_cells(uint32_t *cells, const Timeline *timeline, const TimelineRow *row) {
    static const uint32_t shades[] = {U'░', U'▒', U'▓', U'█'};
    Stripe *stripes = timeline_stripes(timeline, row, TWIN_COLUMNS, TWIN_NARROW);
    for (size_t i = 0; i < TWIN_COLUMNS; i++)
        cells[i] = stripes[i].event ? shades[(size_t)fmin(stripes[i].covered * 4, 3)] : ' ';
    free(stripes);
    vec_each (slice, &row->slices) {
        double from = timeline_column(timeline, slice->start, TWIN_COLUMNS);
        double to = timeline_column(timeline, slice->end, TWIN_COLUMNS);
        const char *name = timeline_name(timeline, slice->event);
        if (slice->event->kind == TRACE_MARK)
            write_slice(cells, (size_t)from, TWIN_COLUMNS, name, true);
        else if (to - from >= TWIN_NARROW)
            write_slice(cells, (size_t)lround(from), (size_t)lround(to), name, false);
    }
}

void timeline_add_twin(Buf *twin, const Timeline *timeline, const TimelineRows *rows) {
    size_t width = 0;
    vec_each (row, &rows->rows) {
        size_t own = utf8_width(str_from(row->label.text));
        if (own > width) width = own;
    }
    vec_each (row, &rows->rows) {
        uint32_t cells[TWIN_COLUMNS];
        fill_cells(cells, timeline, row);
        page_pad(twin, row->label.text, width, ALIGN_RIGHT);
        buf_puts(twin, " │");
        for (size_t i = 0; i < TWIN_COLUMNS; i++)
            utf8_encode(twin, cells[i]);
        buf_puts(twin, "│\n");
    }
    page_pad(twin, "0", width + 2, ALIGN_RIGHT);
    page_pad(twin, format_seconds((double)timeline->length * 1e-9).text, TWIN_COLUMNS + 1,
             ALIGN_RIGHT);
    buf_putc(twin, '\n');
}
