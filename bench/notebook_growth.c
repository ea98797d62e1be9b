// What the kernel process itself spends on a cell as a notebook grows: reading it, planning its
// build and settling it, with no compiler and no worker.
//
//     ninja -C build bench/notebook_growth && build/bench/notebook_growth [CELLS [WORKLOAD]]
#include "engine/plan.h"
#include "notebook/edit.h"
#include "notebook/variables.h"

#include <malloc.h>
#include <stdio.h>
#include <time.h>

typedef struct {
    const char *name;
    const char *code; // each @ is the cell's number, and each $ that number modulo 100
    const char *id;   // the same for the editor's id
} Workload;

static const Workload workloads[] = {
    {"statements", "printf(\"%d\", @);", "cell@"},
    {"one kernel, edited", "#define N @\n__global__ void k(int *p) { *p = N; }", "cell"},
    {"one macro, in new cells", "#define N @\nint f() { return N; }", "cell@"},
    {"100 names of each kind",
     "#define M$ @\nstruct S$ { int a[M$ + 1]; };\nint f$(S$ *s) { return s->a[0]; }\nint v$ = @;",
     "cell$"},
    {"a new function each", "int f@(int x) { return x + @; }", "cell@"},
    {"a new variable each", "int v@ = @;", "cell@"},
    {"a new macro each", "#define M@ @", "cell@"},
};

static Str fill_in(Buf *out, const char *pattern, unsigned number) {
    for (; *pattern; pattern++) {
        if (strchr("@$", *pattern))
            buf_printf(out, "%u", *pattern == '@' ? number : number % 100);
        else
            buf_putc(out, *pattern);
    }
    return buf_str(out);
}

// As the worker would report them, if all are ints.
static void record_variables(Notebook *notebook, const JobCells *cells, const Routine *routine) {
    Arena arena = {0};
    Ending ending = {.steps_done = routine->steps.len};
    vec_each (step, &routine->steps)
        if ((*step)->kind == ITEM_VARIABLE)
            list_push(&arena, &ending.variables,
                      (NewVariable){.name = (*step)->name, .type = str_from("int")});
    variables_record(notebook, cells->code, routine, &ending);
    notebook->retired.len = 0;
    arena_free(&arena);
}

static void run_cell(Notebook *notebook, const Workload *workload, unsigned number) {
    static const char *const no_folders[] = {NULL};
    static LibraryIndex libraries;
    static const Options options;
    BuildSettings settings = {
        .options = &options,
        .queries = {.search = {no_folders, 0, no_folders}, .libraries = &libraries}};
    Buf code = {0}, id = {0}, notes = {0};
    Failure failure = {0};
    Source *source = source_new("In[1]", fill_in(&code, workload->code, number));
    Execution execution = {.failure = &failure, .cell_id = fill_in(&id, workload->id, number)};
    JobCells cells;
    Plan plan;

    edit_begin(notebook, &settings.queries, execution.cell_id, source->text);
    notebook_refresh(notebook, &settings.queries);
    if (!job_cells_read(&cells, &(Job){.code = span_whole(source)}, notebook, str_from(""),
                        &settings, &execution))
        abort();
    plan_host(&plan, &cells, FORM_HOST, SIDE_HOST, (StrList){0});
    record_variables(notebook, &cells, &plan.unit.run);
    size_t kept = cells.lasting;
    plan_free(&plan);
    job_cells_free(&cells);
    notebook_settle(notebook, &settings.queries, kept);
    edit_end(notebook, &settings.queries, true, &notes);
    variables_drop_changed(notebook, &notes);

    source_release(source);
    buf_free(&code);
    buf_free(&id);
    buf_free(&notes);
}

// Milliseconds of processor time per cell.
static double run_cells(Notebook *notebook, const Workload *workload, unsigned first,
                        unsigned end) {
    clock_t start = clock();
    for (unsigned number = first; number < end; number++)
        run_cell(notebook, workload, number);
    return 1e3 * (double)(clock() - start) / CLOCKS_PER_SEC / (end - first);
}

static double heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

int main(int argc, char **argv) {
    unsigned count = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 50000, tenth = count / 10;
    if (!tenth) return EXIT_FAILURE;
    printf("%-26s %16s %16s %16s\n", "", "ms, first tenth", "ms, last tenth", "bytes per cell");
    for (const Workload *workload = workloads; workload < workloads + countof(workloads);
         workload++) {
        if (argc > 2 && !strstr(workload->name, argv[2])) continue;
        Notebook notebook = {0};
        double before = heap_bytes(), first = run_cells(&notebook, workload, 0, tenth);
        run_cells(&notebook, workload, tenth, count - tenth);
        double last = run_cells(&notebook, workload, count - tenth, count);
        printf("%-26s %16.3f %16.3f %16.0f\n", workload->name, first, last,
               (heap_bytes() - before) / count);
        fflush(stdout);
        notebook_free(&notebook);
    }
}
