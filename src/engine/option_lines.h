// The %options lines that are in force. Flags add up, but an edited line must not keep its old
// ones: after `%options -Iv1` has become `%options -Iv2`, v1 would still be searched first.
#pragma once

#include "base/arena.h"
#include "base/subprocess.h"

typedef struct {
    Str cell_id;     // empty if the editor gives none
    unsigned number; // among the cell's %options lines
    Argv flags;
} OptionLine;

// Empty when zeroed.
typedef struct {
    Vec(OptionLine) lines;
    Arena arena;
} OptionLines;

// Makes `next` what `old` becomes when `line` runs. It copies all that it needs. True if the line
// is an edit that takes a flag away.
bool option_lines_add(OptionLines *next, const OptionLines *old, OptionLine line);
// Makes `next` what `old` becomes when that cell now has `text`. Appends the flags of the lines
// that it has lost, each after a space. False, with nothing done, if it has lost none.
bool option_lines_keep_written(OptionLines *next, const OptionLines *old, Str cell_id, Str text,
                               Buf *lost);
// Appends all the flags, in order, and NULL.
void option_lines_list(const OptionLines *lines, Argv *flags);
void option_lines_free(OptionLines *lines);
