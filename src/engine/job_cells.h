// The first step of a job: its text is read into cells, which settles what kind of job it is.
#pragma once

#include "engine/engine.h"
#include "engine/settings.h"

typedef enum {
    JOB_CELL,    // runs in the notebook's worker, and what it defines lasts
    JOB_PROGRAM, // defines main, and has a notebook and a worker of its own
} JobKind;

// An earlier cell's static whose initialiser runs again (engine/registrations.h).
typedef struct {
    Item *declaration;
    Item *step; // that stands for a notebook variable; else NULL
} Renewal;

// Empty when zeroed.
typedef struct {
    JobKind kind;
    Notebook *notebook;               // has these cells on trial
    const Cell *code, *setup, *check; // the last two may be NULL
    Cells values;
    size_t lasting; // how many of the cells on trial are to stay once the code has run
    bool repeated;
    bool is_sweep_point, wants_resources;
    bool keeps_names;           // as in Options
    bool shows_later_overloads; // to older code, which does not compile without them
    bool builds_only_used;      // see job_cells_leave_out_unused
    unsigned stage_begin,
        stage_end; // positions in the code (engine/stages.h); both 0 for all of it
    Map declared;  // the names of the variables that the code will make, to their last declaration
    Vec(Renewal) renewals;
    // See engine/library_needs.h.
    bool links_libraries;
    Map named_by_libraries, variables_of_libraries;
    Map statics_of_libraries; // by symbol
    Vec(const struct Reference *) library_references;
    Arena arena; // for their names
    Buf notes;   // for the user, if the code compiles
} JobCells;

static inline bool job_cells_stage_has(const JobCells *cells, const Item *item) {
    return item->position >= cells->stage_begin &&
           (!cells->stage_end || item->position < cells->stage_end);
}

// `new_macros` are the directives of the job's own flags. Whatever the outcome, job_cells_free is
// due, and for JOB_CELL so is settling the notebook.
bool job_cells_read(JobCells *cells, const Job *job, Notebook *notebook, Str new_macros,
                    const BuildSettings *settings, const Execution *execution);
// Brings `declared` up to date, after an item has turned out to be a variable.
void job_cells_find_declared(JobCells *cells);
// A function may call one that a later cell will define. Once the cell is known to compile, this
// leaves out the functions that its statements do not reach. False if that could not help.
bool job_cells_leave_out_unused(JobCells *cells);
// Whether the item is among its renewals.
bool job_cells_renew(const JobCells *cells, const Item *item);
void job_cells_free(JobCells *cells);
