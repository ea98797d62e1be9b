// That a name occurs in the code proves little, since it may mean something else there:
//
//     void launch() { constexpr int TILE = 16; ... }      --sweep TILE=32,64
//
// So the compilers decide: the name is not read if its values all give the same code.
#include "engine/swept_names.h"

// Comments and the names of files hold a temporary folder's.
static uint64_t hash_ptx(Str ptx, uint64_t hash) {
    while (ptx.len) {
        Str line = str_trim(str_cut(&ptx, '\n'));
        if (!str_starts(line, "//") && !str_starts(line, ".file"))
            hash = object_hash_names(line, hash);
    }
    return hash;
}

static bool is_in_other_value(const Job *job, const JobConstant *constant) {
    for (size_t i = 0; i < job->constant_count; i++)
        if (str_contains(job->constants[i].value, constant->name.data)) return true;
    return false;
}

// An option such as --bytes changes the code too, but not the code that is timed.
static bool may_occur_in_timed_code(const JobCells *cells, Str name) {
    NameFilter wanted = {0};
    name_filter_add(&wanted, name);
    for (const Notebook *notebook = cells->notebook; notebook; notebook = notebook->outer) {
        vec_each (cell, &notebook->cells) {
            bool is_option = (*cell)->kind == CELL_STATEMENT && *cell != cells->setup;
            if (!is_option && (*cell)->kind != CELL_FORCED &&
                name_filters_may_meet(&(*cell)->words, &wanted))
                return true;
        }
    }
    return false;
}

void swept_names_describe(const Job *job, const JobCells *cells, const JobBuild *built) {
    if (!job->use) return;
    job->use->code = hash_ptx(
        built->host.output.ptx,
        hash_ptx(built->device.output.ptx, object_hash_host_code(built->host.output.binary)));
    for (size_t i = 0; i < job->constant_count; i++)
        job->use->may_occur[i] |= is_in_other_value(job, &job->constants[i]) ||
                                  may_occur_in_timed_code(cells, job->constants[i].name);
}
