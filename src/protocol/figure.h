// A chart or a table of a cell's data, reduced in the worker (worker/data/) to what a picture can
// hold. The sizes in a decoded figure agree with each other, so it can be drawn without checks.
#pragma once

#include "base/point.h"
#include "protocol/codec.h"

enum { FIGURE_MAX_IMAGE_SIDE = 1024, FIGURE_MAX_BARS = 1024, FIGURE_MAX_SERIES = 33 };

// As in base/histogram.h, with only the bins that are in use.
typedef struct {
    double start, width;
    List(double) counts;
    double low, high;
    uint64_t below, above;
} HistogramFigure;

typedef struct {
    List(double) values;
    StrList names;   // one for each value, or none to number the bars
    uint64_t stride; // how far apart their numbers are; at least 1
    bool horizontal;
} BarsFigure;

typedef struct {
    Str name;
    Points points; // a NaN breaks the line
} FigureSeries;

typedef struct {
    List(FigureSeries) series;
    bool dots; // in place of lines
} PlotFigure;

typedef struct {
    uint64_t width, height; // of the data
    uint64_t columns, rows; // of the samples: at least 1, and no more than the data has
    bool color;             // a pixel is red, green and blue, and not one level
    bool gray;              // levels are shades of gray
    double min, max;        // what the levels 0 and 1 stand for
    List(float) samples;    // row by row, from 0 to 1
} ImageFigure;

typedef struct {
    StrList headings; // none to show only the title and the note
    StrList cells;    // whole rows
} TableFigure;

typedef enum {
    FIGURE_HISTOGRAM,
    FIGURE_BARS,
    FIGURE_PLOT,
    FIGURE_IMAGE,
    FIGURE_TABLE,
    FIGURE_KIND_COUNT,
} FigureKind;

typedef struct {
    Str label;
    bool log;
    bool whole; // its values are whole numbers
} FigureAxis;

typedef struct {
    FigureKind kind; // names the member of the union
    Str title, note;
    FigureAxis x, y;
    Str id;         // of its display; empty unless it is shown in place
    bool is_update; // it replaces the earlier figure with that id
    union {
        HistogramFigure histogram;
        BarsFigure bars;
        PlotFigure plot;
        ImageFigure image;
        TableFigure table;
    };
} Figure;

void figure_code(Codec *codec, Figure *figure);
