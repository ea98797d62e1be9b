// A timeline laid out in a bounded number of rows, for its picture and for the twin in text.
#pragma once

#include "analysis/format.h"
#include "analysis/timeline.h"

// What a row shows from `start` to `end`, under the name and colour of `event`.
typedef struct {
    uint64_t start, end;
    const Activity *event;
} Slice;

typedef struct {
    Short label;       // empty for nested ranges
    Vec(Slice) slices; // by start, and never overlapping
    bool starts_group; // it is the first of a thread or a stream
} TimelineRow;

typedef struct {
    Vec(TimelineRow) rows;
    size_t too_deep; // ranges that were left out
} TimelineRows;

TimelineRows timeline_rows(const Timeline *timeline);
void timeline_rows_free(TimelineRows *rows);

// One column of a row, with the slices that are too narrow to draw by themselves.
typedef struct {
    const Activity *event; // the one that covers most of it; NULL when it is empty
    double most, covered;  // the shares that this one and that all cover
} Stripe;

// Sums the slices narrower than `narrow` columns into `columns` stripes, for the caller to free.
Stripe *timeline_stripes(const Timeline *timeline, const TimelineRow *row, size_t columns,
                         double narrow);
// Where a time falls among `columns`.
double timeline_column(const Timeline *timeline, uint64_t time, size_t columns);

// Appends the rows, drawn in characters.
void timeline_add_twin(Buf *twin, const Timeline *timeline, const TimelineRows *rows);
