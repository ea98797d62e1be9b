// A cell's object is loaded, and its references are pointed at kernels, variables and stand-ins.
// Only then do its constructors and its code run, under the guard and any instrument.
#include "worker/run.h"

#include "base/alloc.h"
#include "protocol/abi.h"
#include "worker/console.h"
#include "worker/ending.h"
#include "worker/explain.h"
#include "worker/graphs.h"
#include "worker/instrument.h"
#include "worker/launch.h"
#include "worker/libraries.h"
#include "worker/measure/handover.h"
#include "worker/measure/instruments.h"
#include "worker/measure/managed.h"
#include "worker/measure/snapshot.h"
#include "worker/memory/wrappers.h"
#include "worker/modules.h"
#include "worker/nearby.h"
#include "worker/python/bindings.h"
#include "worker/python/bridge.h"
#include "worker/services.h"
#include "worker/stand_in.h"
#include "worker/statics.h"
#include "worker/symbols.h"
#include "worker/unload.h"
#include "worker/variables.h"

#include <dlfcn.h>
#include <pmmintrin.h>
#include <setjmp.h>
#include <unistd.h>

int nvtxRangePushA(const char *name);
int nvtxRangePop(void);

typedef struct {
    const RunRequest *request;
    Arena arena; // holds the ending
    Loaded object;
    const Instrument *instrument;
    Checks checks;
    Measurement measurement;
    bool initialized, follows_mode;
    // For a program.
    int (*main)(int, char **, char **);
    Vec(char *) arguments;
    jmp_buf *after_main; // where exit(0) goes while main is being measured
} Run;

// The Subject's functions take no context.
static Run *current;

static _Noreturn void exit_from_cell(int status) {
    if (status == 0 && current && current->after_main && guard_on_main_thread())
        longjmp(*current->after_main, 1);
    guard_exit(status);
}

// Apart from C's streams, std::cout would not be flushed and std::cin would not prompt.
static bool stay_synchronized(bool wanted) {
    (void)wanted;
    return true;
}

static const StandIn stand_ins[] = {
    {"exit", (void *)exit_from_cell},
    {"__cxa_atexit", (void *)ending_register},
    {"abort", (void *)guard_abort},
    {"__assert_fail", (void *)guard_assert_fail},
    {"_ZNSt8ios_base15sync_with_stdioEb", (void *)stay_synchronized},
    {"cudaDeviceSynchronize", (void *)launch_synchronize},
    {"cudaGetLastError", (void *)launch_get_last_error},
    {"cudaPeekAtLastError", (void *)launch_peek_at_last_error},
    {"__cudaPopCallConfiguration", (void *)launch_pop_configuration},
    {"__cudaLaunchKernel", (void *)launch_for_nvcc},
    {"cudaMallocManaged", (void *)managed_allocate},
    {"cudaProfilerStart", (void *)profile_start},
    {"cudaProfilerStop", (void *)profile_stop},
};

static bool is_in_std(Str mangled) {
    return str_starts(mangled, "_ZNSt") || str_starts(mangled, "_ZSt");
}

static void *resolve(void *context, const char *symbol, void *own, void **slot) {
    const Run *run = context;
    vec_each (provided, &run->request->provided) {
        if (!provided->variable.len || !str_is(provided->symbol, symbol)) continue;
        *slot = NULL; // the loader may have found a library's weak definition
        return variables_resolve(provided->variable.data, slot);
    }
    void *target = own || worker_on_gpu() ? NULL : runtime.cudacell_cpu_stand_in(symbol);
    if (!target) target = modules_resolve(run->request, symbol);
    if (target) return target;
    // A user's `step` or `index` must not bind to the C library's; the C++ library's objects must.
    if (own) return is_in_std(str_from(symbol)) ? NULL : own;
    target = stand_in_find(stand_ins, countof(stand_ins), str_from(symbol));
    if (!target) target = modules_stand_in(symbol);
    // Python may have loaded another CUDA runtime, which the loader would prefer.
    if (!target && (str_starts(str_from(symbol), "cuda") || str_starts(str_from(symbol), "__cuda")))
        target = worker_runtime_symbol(symbol);
    target = wrappers_resolve(symbol, target);
    return target ? target : variables_resolve(symbol, slot);
}

static void follow_kernel_process(const RunRequest *request) {
    vec_each (setting, &request->environment) {
        Str value = *setting;
        char *name = str_copy(str_cut(&value, '='));
        setenv(name, value.data, true);
        free(name);
    }
    // If the directory was removed, the worker stays where it is.
    if (request->directory.len && chdir(request->directory.data) != 0) return;
}

static bool load(Run *run, Buf *why) {
    const RunRequest *request = run->request;
    if (request->python.task.len) return true;
    vec_each (library, &request->libraries) {
        if (dlopen(library->data, RTLD_LAZY | RTLD_GLOBAL)) continue;
        buf_puts(why, dlerror());
        return false;
    }
    if (statics_need_nearness(request)) nearby_begin(request->object_path.data);
    bool is_open = loaded_open(&run->object, request->object_path.data, request->binds_lazily, why);
    nearby_end();
    if (!is_open || !modules_register(request, &run->object, why)) return false;
    loaded_bind(&run->object, resolve, run);
    statics_begin(request, false);
    libraries_offer_statics(request, &run->object);
    statics_share(request, &run->object, false);
    libraries_bind(request, &run->object);
    return true;
}

EXPORTED int cudacell_libraries_initialized(void) {
    statics_begin(current->request, true);
    statics_share(current->request, &current->object, true);
    return 0;
}

static void run_main(size_t times) {
    jmp_buf after_main;
    for (volatile size_t left = times; left > 0; left--) {
        if (current->instrument) current->after_main = &after_main;
        if (setjmp(after_main)) continue;
        optind = 0; // getopt starts afresh
        int status =
            current->main((int)current->arguments.len - 1, current->arguments.items, environ);
        if (status != 0 || guard_in_forked_child()) guard_exit(status);
    }
    current->after_main = NULL;
}

static void run_nothing(size_t times) {
    (void)times;
}

static Subject find_subject(Run *run) {
    void *handle = run->object.handle;
    Subject subject = {.run = (void (*)(size_t))dlsym(handle, ABI_RUN),
                       .setup = (void (*)(void))dlsym(handle, ABI_SETUP),
                       .check = (bool (*)(void))dlsym(handle, ABI_CHECK),
                       .value = (double (*)(size_t))dlsym(handle, ABI_VALUE)};
    if (!subject.run) subject.run = run_nothing;
    if (!run->request->is_program) return subject;
    vec_each (argument, &run->request->arguments)
        vec_push(&run->arguments, str_copy(*argument));
    vec_push(&run->arguments, NULL);
    run->main = (__typeof__(run->main))(run->object.map->l_addr + run->request->main_address);
    subject.run = run_main;
    return subject;
}

// A program's start-up code sets this mode. Only a change is applied, as code may set it too.
static void set_flushing(bool flushes) {
    enum { FLUSH_BITS = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON };
    static bool has_flushed;
    if (flushes || has_flushed)
        _mm_setcsr(flushes ? _mm_getcsr() | FLUSH_BITS : _mm_getcsr() & ~FLUSH_BITS);
    has_flushed = flushes;
}

static Subject initialize(Run *run) {
    set_flushing(run->request->flushes_on_host);
    if (run->request->python.task.len) return bridge_begin_job(&run->request->python);
    statics_hold_back(run->request, true);
    loaded_initialize(&run->object, run->request->initializer_bytes);
    statics_hold_back(run->request, false);
    // Only now has an object from nvcc registered its module.
    handover_fill_symbols(run->request);
    symbols_exchange_copies(false);
    run->initialized = true;
    return find_subject(run);
}

static void execute(void *context) {
    Run *run = context;
    Subject subject = initialize(run);
    if (run->request->is_binding)
        bindings_add(run->request, &run->object, subject.run);
    else if (run->instrument)
        run->instrument->measure(&run->request->measure, &subject, &run->arena, &run->measurement);
    else
        subject.run(1);
}

static void finalize(void *context) {
    // What exit() calls for the thread_local objects. glibc has no public name for it.
    void (*destroy_thread_locals)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "__call_tls_dtors");
    if (destroy_thread_locals) destroy_thread_locals();
    ending_run_handlers();
    loaded_finalize(&((Run *)context)->object);
}

static void report(Ending ending, const Outcome *outcome) {
    explain_into(&ending, outcome);
    console_send(&(WorkerMessage){MESSAGE_ENDING, .ending = ending});
}

// What a sweep's point wrote before its fault must not stay in the notebook's buffers.
static void undo_fault(Run *run, Ending *ending, const Outcome *outcome) {
    if (ending->is_fatal)
        ending->handover = handover_write(run->request->handover_path, &run->arena);
    else if (failure_kind_is_fault(outcome->failure))
        snapshot_put_back();
}

static void run_loaded(Run *run, Ending *ending, Outcome *outcome) {
    bool is_program = run->request->is_program;
    nvtxRangePushA(run->request->label.data);
    if (!guard_call(execute, run, outcome) && run->instrument && run->instrument->abandon)
        run->instrument->abandon(&run->arena, &run->measurement);
    run->after_main = NULL;
    worker_mute(false);
    ending->is_fatal = explain_ending(outcome, is_program, &ending->warning);
    // A program's destructors may still change the text.
    ending->warning.text = arena_str(&run->arena, ending->warning.text);
    if (run->initialized && !ending->is_fatal) symbols_exchange_copies(true);
    if (!ending->is_fatal && outcome->failure != FAILURE_INTERRUPTED)
        symbols_note_older_addresses();
    if (is_program && (!outcome->failure || outcome->exited)) {
        Outcome late = {0};
        if (!guard_call(finalize, run, &late) && !outcome->failure && late.failure) *outcome = late;
    }
    nvtxRangePop();
    ending->findings = explain_findings(&run->arena);
    ending->has_launched = !worker_on_gpu() && runtime.cudacell_cpu_has_launched();
    if (run->request->is_sweep_point && !is_program) undo_fault(run, ending, outcome);
    ending->has_filled_graph = graphs_take_filled();
    ending->measurement = run->measurement;
    ending->is_initialized = run->initialized;
    ending->steps_done = cudacell_steps_done;
    ending->variables = variables_take_new(&run->arena);
}

// It happens in the middle of Python's job, which may be timed, and whose kernels may still run.
static void run_binding(Run *run, Ending *ending, Outcome *outcome) {
    if (!guard_call(execute, run, outcome))
        ending->is_fatal = explain_ending(outcome, false, &ending->warning);
    ending->is_initialized = run->initialized;
    if (run->initialized && !ending->is_fatal) symbols_exchange_copies(true);
}

static void apply_checks(Checks checks) {
    if (!worker_on_gpu()) runtime.cudacell_cpu_set_checks(checks);
}

// Python's job goes on, in the mode that %sanitize may have changed meanwhile.
static void resume(Run *outer, const RunRequest *inner) {
    bool changes =
        inner->is_binding && outer->follows_mode && inner->checks.mode != outer->checks.mode;
    if (changes) outer->checks = inner->checks;
    if (changes || !inner->is_binding) apply_checks(outer->checks);
}

static void begin_job(const RunRequest *request) {
    console_begin_cell();
    launch_begin_cell();
    worker_forget_value();
    bool is_benchmark = request->measure.instrument == INSTRUMENT_BENCHMARK;
    snapshot_drop_except(is_benchmark ? request->measure.benchmark.sweep : 0);
    apply_checks(request->checks);
}

void run_cell(const RunRequest *request) {
    Run run = {.request = request,
               .instrument = instrument_find(request->measure.instrument),
               .checks = request->checks,
               .follows_mode = !current && !request->python.keeps_checks};
    Run *outer = current;
    current = &run;
    guard_begin_cell();
    variables_begin_cell();
    follow_kernel_process(request);
    // A guest's Python runs outside any job.
    if (!request->is_binding || !outer) begin_job(request);
    Outcome outcome = {0};
    Ending ending = {0};
    Buf why = {0};
    if (!load(&run, &why))
        outcome_set(&outcome, FAILURE_LINK, NULL, "%s", buf_text(&why));
    else if (request->is_binding)
        run_binding(&run, &ending, &outcome);
    else
        run_loaded(&run, &ending, &outcome);
    if (outer) resume(outer, request);
    statics_end_point();
    symbols_end_cell();
    ending_drop_handlers();
    if (run.object.map) loaded_drop_finalizers(&run.object);
    if (run.object.map) unload_consider(&run.object);
    ending.is_loaded = run.object.handle != NULL;
    report(ending, &outcome);
    buf_free(&why);
    vec_free(&run.arguments);
    arena_free(&run.arena);
    current = outer;
}

static void destroy_one(void *generation) {
    variables_destroy(*(const uint64_t *)generation);
}

void run_destructors(Generations generations) {
    guard_begin_cell();
    Outcome outcome = {0};
    vec_each (generation, &generations)
        guard_call(destroy_one, generation, &outcome);
    // A destructor that frees device memory twice must not be blamed on the next cell.
    if (launch_unread()->warning.reason.len) runtime.cudaGetLastError();
    report((Ending){0}, &outcome);
}

void run_adoption(const char *handover_path) {
    Outcome outcome = {0};
    if (!handover_adopt(handover_path))
        outcome_set(&outcome, FAILURE_SETUP, NULL, "the variables could not be taken over");
    report((Ending){0}, &outcome);
}

void run_end_of_sweep(void) {
    snapshot_drop_except(0);
    report((Ending){0}, &(Outcome){0});
}
