// %benchmark: options become a job for the worker's instrument, once for each point of the sweep,
// and the results are shown, judged against a file, saved and kept. A plain benchmark is a sweep of
// one point.
#include "magics/measure.h"
#include "magics/results.h"
#include "magics/state.h"
#include "magics/statement_name.h"
#include "magics/sweep_option.h"
#include "render/saved.h"

#include <math.h>
#include <sys/stat.h>

static const char *const numeric_options[] = {"-n",      "-w",      "--max-time",
                                              "--bytes", "--flops", "--items"};

typedef struct {
    MagicCall *call;
    Job job;
    Span values[countof(numeric_options)];
    JobConstant *constants;
    Sweep sweep;
    const char *name, *device;
    bool on_gpu;
    const TimeUnit *unit;
    const char *against_path;
    json_t *against, *request;
    double tolerance;
    ResultList results;
    Failure postponed; // a point's failure that doesn't stop the sweep, but fails the cell
} Plan;

static Span option_span(const MagicCall *call, const char *name) {
    const GivenOption *given = magic_option(call, name);
    return given ? given->span : (Span){0};
}

// A literal goes in the request, so that changing it doesn't cost a compile.
static json_t *gather_numbers(Plan *plan) {
    json_t *numbers = json_object();
    for (size_t i = 0; i < countof(numeric_options); i++) {
        const GivenOption *given = magic_option(plan->call, numeric_options[i]);
        if (!given) continue;
        char *end = NULL;
        double literal = strtod(given->value.data, &end);
        if (given->value.len && !*end && isfinite(literal)) {
            json_object_set_new(numbers, numeric_options[i], json_real(literal));
        } else {
            json_object_set_new(numbers, numeric_options[i],
                                json_pack("[i]", (int)plan->job.value_count));
            plan->values[plan->job.value_count++] = given->span;
        }
    }
    return numbers;
}

static bool parse_tolerance(Plan *plan) {
    const GivenOption *given = magic_option(plan->call, "--tolerance");
    plan->tolerance = 0.05;
    if (!given) return true;
    if (!magic_option(plan->call, "--against"))
        return magic_usage_error(plan->call, "--tolerance needs --against");
    char *end = NULL;
    double number = strtod(given->value.data, &end);
    bool percent = strcmp(end, "%") == 0;
    // A bare 5 could be 5% or 500%.
    if (end == given->value.data || !(number >= 0 && isfinite(number)) ||
        (!percent && (*end || number >= 1)))
        return magic_usage_error(plan->call, "--tolerance takes a share such as 5%%, not '%s'",
                                 given->value.data);
    plan->tolerance = percent ? number / 100 : number;
    return true;
}

static bool parse_unit(Plan *plan) {
    const GivenOption *given = magic_option(plan->call, "--unit");
    return !given || (plan->unit = format_find_time_unit(given->value.data)) ||
           magic_usage_error(plan->call, "--unit takes s, ms, us or ns, not '%s'",
                             given->value.data);
}

static bool make_plan(Plan *plan) {
    MagicCall *call = plan->call;
    vec_each (given, &call->options)
        if (given->option->value && !str_trim(given->value).len)
            return magic_usage_error(call, "%s needs a value", given->option->name);
    if (!measure_code(call, &plan->job.code) || !sweep_option_parse(call, &plan->sweep) ||
        !parse_tolerance(plan) || !parse_unit(plan))
        return false;
    plan->against_path = measure_path(call, "--against");
    if (plan->against_path) {
        plan->against = saved_read(plan->against_path, call->execution->failure);
        if (!plan->against) return false;
    }
    const DeviceInfo *device = engine_device(call->engine, call->execution);
    if (!device) return false;
    plan->device = arena_str(call->arena, str_from(device->name)).data;
    plan->on_gpu = device->is_gpu;

    size_t dimensions = plan->sweep.dimensions.len;
    const GivenOption *name = magic_option(call, "--name");
    plan->name =
        name ? name->value.data : statement_name(call->arena, plan->job.code, dimensions == 0);
    plan->constants = arena_alloc(call->arena, (dimensions + 1) * sizeof(JobConstant));
    plan->request = json_pack("{sb so}", "cold", magic_option(call, "--cold") != NULL, "numbers",
                              gather_numbers(plan));
    plan->job.flags = call->flags;
    plan->job.repeated = true;
    plan->job.setup = option_span(call, "--setup");
    plan->job.check = option_span(call, "--check");
    plan->job.values = plan->values;
    plan->job.constants = plan->constants;
    plan->job.constant_count = dimensions;
    return true;
}

// Fails the cell with what the instrument objected to, if anything.
static bool accept_reply(Plan *plan, const Result *result) {
    const json_t *problem = json_object_get(result->facts, "problem");
    Failure *failure = plan->call->execution->failure;
    Str kind = json_get_str(problem, "kind");
    const char *text = json_get_str(problem, "text").data;
    if (str_is(kind, "usage")) return magic_usage_error(plan->call, "%s", text);
    if (problem)
        return failure_set(failure, str_is(kind, "check") ? FAILURE_CHECK : FAILURE_CUDA, "%s",
                           text);
    if (plan->call->execution->frontend->interrupted) return failure_interrupted(failure);
    return result->wall.count ||
           failure_set(failure, FAILURE_BENCHMARK, "the code ended before it could be timed");
}

static bool measure_point(Plan *plan, size_t point) {
    MagicCall *call = plan->call;
    vec_push(&plan->results, (Result){.name = alloc_string(plan->name),
                                      .device = alloc_string(plan->device),
                                      .on_gpu = plan->on_gpu,
                                      .unit = plan->unit});
    Result *result = &vec_last(&plan->results);
    sweep_option_point(&plan->sweep, point, plan->constants, result);
    if (plan->sweep.dimensions.len)
        sweep_show_progress(call->execution->frontend, &plan->sweep, result, point);

    Buf range = {0};
    buf_puts(&range, "%benchmark ");
    result_add_label(&range, result);
    json_object_set_new(plan->request, "range", json_text(buf_str(&range)));
    buf_free(&range);

    Measurement measured;
    plan->job.arena = call->arena;
    plan->job.measure = (MeasureRequest){
        INSTRUMENT_BENCHMARK, .benchmark = interim_dump(call->arena, json_incref(plan->request))};
    bool succeeded = engine_run(call->engine, call->execution, &plan->job, &measured);
    result_take_reply(result, interim_load(measured.benchmark));
    if (succeeded && accept_reply(plan, result)) return true;
    if (!call->execution->frontend->interrupted) {
        Str message = buf_str(&call->execution->failure->message);
        result->problem = str_copy(str_cut(&message, '\n'));
        result->wall.count = result->gpu.count = 0;
    }
    return false;
}

static void move_failure(Failure *to, Failure *from) {
    failure_clear(to);
    *to = *from;
    *from = (Failure){0};
}

// The code ran, and objected to something; it may have been to its own results.
static bool is_objection(const Failure *failure) {
    return failure->kind == FAILURE_CHECK || failure->kind == FAILURE_ASSERTION ||
           failure->kind == FAILURE_EXCEPTION || failure->kind == FAILURE_EXIT;
}

// Whether the sweep goes on after a point's failure, which is then set aside.
static bool survives(Plan *plan) {
    Failure *failure = plan->call->execution->failure;
    const Result *result = &vec_last(&plan->results);
    bool cannot_run =
        failure->kind == FAILURE_COMPILE ||
        str_is(json_get_str(json_object_get(result->facts, "problem"), "kind"), "launch");
    if (!plan->sweep.dimensions.len || plan->call->execution->frontend->interrupted ||
        !(is_objection(failure) || cannot_run))
        return false;
    if (!plan->postponed.kind || (is_objection(failure) && !is_objection(&plan->postponed)))
        failure_set(&plan->postponed, failure->kind, "at %s: %s", result->point,
                    buf_text(&failure->message));
    failure_clear(failure);
    return true;
}

static bool measure_points(Plan *plan) {
    size_t timed = 0;
    for (size_t point = 0; point < sweep_size(&plan->sweep); point++) {
        if (measure_point(plan, point))
            timed++;
        else if (!survives(plan))
            return false;
    }
    if (timed && !is_objection(&plan->postponed)) return true;
    move_failure(plan->call->execution->failure, &plan->postponed);
    return false;
}

static void show(const Plan *plan) {
    Frontend *frontend = plan->call->execution->frontend;
    bool plot = !magic_option(plan->call, "--no-plot");
    if (plan->sweep.dimensions.len)
        sweep_show(frontend, &plan->sweep, &plan->results, plot);
    else if (plan->results.len && result_is_timed(plan->results.items))
        timing_show(frontend, plan->results.items, plot);
}

static bool is_same_file(const char *path, const char *other_path) {
    struct stat file, other;
    return stat(path, &file) == 0 && stat(other_path, &other) == 0 && file.st_dev == other.st_dev &&
           file.st_ino == other.st_ino;
}

static bool judge_and_save(const Plan *plan) {
    Execution *execution = plan->call->execution;
    const char *path = measure_path(plan->call, "--json");
    bool passed =
        !plan->against || saved_compare(plan->against, plan->against_path, &plan->results,
                                        plan->tolerance, execution->frontend, execution->failure);
    // A regression must not become its own baseline.
    if (!path || (!passed && is_same_file(path, plan->against_path))) return passed;
    return saved_write(path, saved_results(&plan->results), execution->failure) && passed;
}

static bool run_benchmark(MagicCall *call) {
    Plan plan = {.call = call};
    bool succeeded = make_plan(&plan);
    if (succeeded) {
        succeeded = measure_points(&plan);
        show(&plan);
        succeeded = succeeded && judge_and_save(&plan);
        results_keep(call->state->results, &plan.results);
    }
    json_decref(plan.request);
    json_decref(plan.against);
    sweep_option_free(&plan.sweep);
    failure_clear(&plan.postponed);
    return succeeded;
}

const Magic magic_benchmark = {
    .name = "benchmark timeit",
    .forms = MAGIC_LINE | MAGIC_CELL,
    .usage = "STATEMENT",
    .help = "Time a statement over many runs: GPU time, wall time and a histogram.\n"
            "Compiling and warm-up are never counted. A number may be a C++ expression over the "
            "notebook's variables.",
    .options =
        (const MagicOption[]){
            {"-n", "RUNS", "How many runs to time. By default, until the estimate settles."},
            {"-w", "WARMUPS", "How many runs to discard first; one always is."},
            {"--max-time", "SECONDS", "How long to sample for at most; 1 by default."},
            {"--name", "NAME", "The name for %compare and in files; the kernel's by default."},
            {"--bytes", "N", "Bytes read and written in a run, for throughput."},
            {"--flops", "N", "Floating-point operations in a run."},
            {"--items", "N", "Items processed in a run."},
            {"--setup", "STMT", "Runs before each run, untimed."},
            {"--check", "EXPR", "Must be true after the first run."},
            {"--cold", NULL, "Flush the L2 cache before each run."},
            {"--sweep", "NAME=a,b,c", "Time each value of a compile-time constant. Repeatable."},
            {"--json", "FILE", "Save the results."},
            {"--against", "FILE", "Fail when slower than the results saved in this file."},
            {"--tolerance", "5%", "How much slower --against allows."},
            {"--unit", "ms", "Show all times in s, ms, us or ns; by default each gets its own."},
            {"--no-plot", NULL, "Text and table only."},
            {0},
        },
    .run = run_benchmark,
};
