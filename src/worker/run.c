// A cell's object is loaded, and its references are pointed at kernels, variables and stand-ins.
// Only then do its constructors and its code run, under the guard and any instrument.
#include "worker/run.h"

#include "base/alloc.h"
#include "worker/console.h"
#include "worker/ending.h"
#include "worker/explain.h"
#include "worker/instrument.h"
#include "worker/launch.h"
#include "worker/measure/instruments.h"
#include "worker/measure/managed.h"
#include "worker/modules.h"
#include "worker/services.h"
#include "worker/variables.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <unistd.h>

int nvtxRangePushA(const char *name);
int nvtxRangePop(void);

typedef struct {
    const json_t *request;
    Loaded object;
    const Instrument *instrument;
    json_t *reply;
    bool initialized;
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

static const struct {
    const char *symbol;
    void *function;
} stand_ins[] = {
    {"exit", (void *)exit_from_cell},
    {"__cxa_atexit", (void *)ending_register},
    {"abort", (void *)guard_abort},
    {"__assert_fail", (void *)guard_assert_fail},
    {"_ZNSt8ios_base15sync_with_stdioEb", (void *)stay_synchronized},
    {"cudaDeviceSynchronize", (void *)launch_synchronize},
    {"cudaGetLastError", (void *)launch_get_last_error},
    {"cudaPeekAtLastError", (void *)launch_peek_at_last_error},
    {"__cudaLaunchKernel", (void *)launch_for_nvcc},
    {"cudaMemcpyToSymbol", (void *)modules_copy_to_symbol},
    {"cudaMemcpyToSymbolAsync", (void *)modules_copy_to_symbol_async},
    {"cudaGetSymbolAddress", (void *)modules_symbol_address},
    {"cudaMallocManaged", (void *)managed_allocate},
    {"cudaProfilerStart", (void *)profile_start},
    {"cudaProfilerStop", (void *)profile_stop},
    {"cudaDeviceReset", (void *)modules_reset_device},
};

static bool is_in_std(Str mangled) {
    return str_starts(mangled, "_ZNSt") || str_starts(mangled, "_ZSt");
}

static void *resolve(void *context, const char *symbol, void *own, void **slot) {
    const Run *run = context;
    void *target = modules_resolve(run->request, symbol);
    if (target) return target;
    // A user's `step` or `index` must not bind to the C library's; the C++ library's objects must.
    if (own) return is_in_std(str_from(symbol)) ? NULL : own;
    for (size_t i = 0; i < countof(stand_ins); i++)
        if (strcmp(symbol, stand_ins[i].symbol) == 0) return stand_ins[i].function;
    return variables_resolve(symbol, slot);
}

static void *resolve_static(void *context, const char *symbol, void *own, void **slot) {
    (void)slot;
    Str version = json_get_str(json_object_get(((Run *)context)->request, "statics"), symbol);
    return own && version.len ? variables_share(symbol, version, own) : NULL;
}

static void follow_kernel_process(const json_t *request) {
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(request, "environment"), index, entry) {
        Str value = json_str(entry);
        char *name = str_copy(str_cut(&value, '='));
        setenv(name, value.data, true);
        free(name);
    }
    Str directory = json_get_str(request, "directory");
    if (directory.len && chdir(directory.data) != 0) return; // it was removed: stay where we are
}

static bool load(Run *run, Str image, Buf *why) {
    size_t index;
    json_t *library;
    json_array_foreach (json_object_get(run->request, "libraries"), index, library) {
        if (dlopen(json_str(library).data, RTLD_LAZY | RTLD_GLOBAL)) continue;
        buf_puts(why, dlerror());
        return false;
    }
    if (!loaded_open(&run->object, json_get_str(run->request, "object").data,
                     json_get_bool(run->request, "lazy"), why))
        return false;
    if (!modules_register(run->request, image, &run->object, why)) return false;
    loaded_bind(&run->object, resolve, run);
    return true;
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
    Subject subject = {.run = (void (*)(size_t))dlsym(handle, "cudacell_job_run"),
                       .setup = (void (*)(void))dlsym(handle, "cudacell_job_setup"),
                       .check = (bool (*)(void))dlsym(handle, "cudacell_job_check"),
                       .value = (double (*)(size_t))dlsym(handle, "cudacell_job_value"),
                       .value_count = (size_t)json_get_int(run->request, "value_count")};
    if (!subject.run) subject.run = run_nothing;
    if (!json_get_bool(run->request, "program")) return subject;
    size_t index;
    json_t *argument;
    json_array_foreach (json_object_get(run->request, "arguments"), index, argument)
        vec_push(&run->arguments, str_copy(json_str(argument)));
    vec_push(&run->arguments, NULL);
    run->main = (__typeof__(run->main))dlsym(handle, "main");
    subject.run = run_main;
    return subject;
}

static void execute(void *context) {
    Run *run = context;
    loaded_initialize(&run->object, (size_t)json_get_int(run->request, "initializer_bytes"));
    // Only now, so that the constructors above worked on this object's own, unused copies.
    loaded_bind(&run->object, resolve_static, run);
    modules_lend(run->request, &run->object, false);
    run->initialized = true;
    Subject subject = find_subject(run);
    if (run->instrument)
        run->reply =
            run->instrument->measure(json_object_get(run->request, "instrument"), &subject);
    else
        subject.run(1);
}

static void finalize(void *context) {
    // What exit() calls for the thread_local objects. glibc has no public name for it.
    void (*destroy_thread_locals)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "__call_tls_dtors");
    if (destroy_thread_locals) destroy_thread_locals();
    loaded_finalize(&((Run *)context)->object);
}

static void set_checks(const json_t *request) {
    Str tool = json_get_str(request, "sanitize");
    if (runtime.cudacell_cpu_set_checks)
        runtime.cudacell_cpu_set_checks(str_is(tool, "racecheck"), str_is(tool, "initcheck"));
}

static void report(json_t *done, const Outcome *outcome) {
    json_object_set_new(done, "type", json_string("done"));
    if (outcome->error) json_object_set_new(done, "error", json_string(outcome->error));
    json_object_set_new(done, "frames", frames_to_json(&outcome->frames));
    console_send(done, str_from(outcome->message));
}

static void run_loaded(Run *run, json_t *done, Outcome *outcome) {
    bool is_program = json_get_bool(run->request, "program");
    nvtxRangePushA(json_get_str(run->request, "label").data);
    if (!guard_call(execute, run, outcome) && run->instrument && run->instrument->abandon)
        run->reply = run->instrument->abandon();
    run->after_main = NULL;
    worker_mute(false);
    bool device_lost = explain_ending(outcome, is_program, done);
    if (run->initialized && !device_lost) modules_lend(run->request, &run->object, true);
    if (is_program && (!outcome->error || outcome->exited)) {
        Outcome late = {0};
        if (!guard_call(finalize, run, &late) && !outcome->error && late.error) *outcome = late;
    }
    nvtxRangePop();
    if (run->reply) json_object_set_new(done, "reply", run->reply);
    json_object_set_new(done, "fatal", json_boolean(device_lost));
    json_object_set_new(done, "variables", variables_take_new());
}

void run_cell(const json_t *request, Str image) {
    Run run = {.request = request,
               .instrument =
                   instrument_find(json_get_str(json_object_get(request, "instrument"), "name"))};
    current = &run;
    guard_begin_cell();
    console_begin_cell();
    launch_begin_cell();
    worker_forget_value();
    follow_kernel_process(request);
    set_checks(request);
    Outcome outcome = {0};
    json_t *done = json_object();
    Buf why = {0};
    if (load(&run, image, &why))
        run_loaded(&run, done, &outcome);
    else
        outcome_set(&outcome, "LinkError", NULL, "%s", buf_text(&why));
    ending_drop_handlers();
    if (run.object.map) loaded_drop_finalizers(&run.object);
    json_object_set_new(done, "loaded", json_boolean(run.object.handle));
    report(done, &outcome);
    buf_free(&why);
    vec_free(&run.arguments);
    current = NULL;
}

static void destroy_one(void *generation) {
    variables_destroy(json_integer_value(generation));
}

void run_destructors(const json_t *request) {
    guard_begin_cell();
    Outcome outcome = {0};
    size_t index;
    json_t *generation;
    json_array_foreach (json_object_get(request, "generations"), index, generation)
        guard_call(destroy_one, generation, &outcome);
    // A destructor that frees device memory twice must not be blamed on the next cell.
    if (launch_unread()->warning.reason.len) runtime.cudaGetLastError();
    report(json_object(), &outcome);
}
