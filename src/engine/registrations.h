// A static's initialiser can hand one of the notebook's functions or classes to a library, as
// doctest's TEST_CASE and googletest's TEST do. The library cannot be made to forget it, so after
// an edit its statics start afresh. The next cell with a statement then runs the initialisers again
// that are still in the notebook.
#pragma once

#include "engine/plan.h"

typedef struct {
    char *name, *function;
    char *space; // the library's namespace
    char *cell;
    unsigned age;
    uint64_t mark;   // of its item in that cell
    uint64_t hash;   // of all that the function reaches
    bool is_lost;    // the library has started afresh since
    bool is_renewed; // a later one stands for it
} Registration;

typedef Vec(Registration) Registrations;

// Gives the job those to run again that are lost, or will be once it runs.
void registrations_plan_renewals(const Registrations *list, JobCells *job, bool loses_all,
                                 const CompilerQueries *compilers);
// Adds those of the job's own text, and its renewals.
void registrations_find(Registrations *added, const Plan *plan);
// Whether one that a library holds has been edited, removed or run again.
bool registrations_are_stale(const Registrations *list, const JobCells *job);
// Adds the namespace of each that is lost, or will be once the job runs.
void registrations_list_lost(const Registrations *list, const JobCells *job, bool loses_all,
                             Strs *namespaces);
// Adds a note if one that is still in the notebook is lost, or is about to be, and will not be
// renewed in time.
void registrations_note_lost(const Registrations *list, const Plan *plan, bool loses_all,
                             Buf *notes);
// Takes over the items of `added`.
void registrations_record(Registrations *list, Registrations *added, bool loses_all);
void registrations_free(Registrations *list);
