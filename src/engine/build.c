// Splitting the code between g++ and NVRTC is tried first, as it is many times faster. nvcc gets
// the code whole when planning finds that it must, or when the errors may come from the split.
#include "engine/build.h"

#include "emit/emit.h"
#include "emit/headers.h"
#include "emit/layout_probe.h"
#include "engine/corrections.h"
#include "engine/device_addresses.h"
#include "engine/device_constants.h"
#include "engine/folding.h"
#include "engine/held_kernels.h"
#include "engine/libraries.h"
#include "engine/library_layouts.h"
#include "engine/library_needs.h"
#include "engine/route.h"
#include "engine/split_checks.h"

#include <stdio.h>

typedef struct {
    JobCells *job;
    const BuildSettings *settings;
    const WorkerContents *loaded;
    Failure *failure;
    bool with_producers;
} Attempt;

void job_build_free(JobBuild *built, Compiler *compiler) {
    arena_free(&built->arena);
    diagnostics_free(&built->diagnostics);
    object_free(&built->object);
    static_changes_free(&built->statics);
    build_free(compiler, &built->host);
    build_free(compiler, &built->device);
    build_free(compiler, &built->linked);
    build_free(compiler, &built->foreign);
    device_code_free(&built->device_code);
    for (Side side = 0; side < SIDE_COUNT; side++)
        plan_free(&built->plans[side]);
    *built = (JobBuild){0};
}

static void collect_diagnostics(JobBuild *built, const Build *build, bool from_device) {
    if (build->finished)
        diagnostics_parse(&built->diagnostics, build->output.log, &build->input, from_device);
}

static bool start_device_build(JobBuild *built, const BuildSettings *settings, Failure *failure) {
    DeviceCode *code = &built->device_code;
    if (!code->is_needed) return true;
    if (!plan_check_flaws(&code->plan, failure) || !folding_apply(&code->plan, settings, failure))
        return false;
    built->device.input.labels = &settings->compiler->labels;
    built->device.logs_resources = code->job->wants_resources;
    emit_for_nvrtc(&code->plan.unit, &built->device.input);
    Str instances = split_spell_instances(code);
    bool has_instances = emit_layout_probe(&code->plan.unit, &built->plans[SIDE_HOST].unit,
                                           instances, &built->device.input);
    return device_build_start(settings->compiler, &built->device, device_code_names(code),
                              settings->options, settings->target, failure) &&
           (!has_instances || split_ask_layouts(built, instances, settings, failure));
}

static bool finish_host_build(JobBuild *built, const BuildSettings *settings, Failure *failure) {
    if (!host_build_finish(settings->compiler, &built->host, settings->frontend, failure))
        return false;
    return !built->host.output.succeeded ||
           object_read(&built->object, built->host.output.binary) ||
           failure_set(failure, FAILURE_COMPILE,
                       "a kernel's instance cannot be named from outside its function");
}

static bool runs_nothing(const JobBuild *built) {
    const Unit *unit = &built->plans[SIDE_HOST].unit;
    return !unit->is_program && !unit->run.steps.len;
}

static bool initializes_statics(const Unit *unit) {
    vec_each (entry, &unit->entries)
        if (entry->item->age == unit->age && item_runs_initializer(entry->item)) return true;
    return false;
}

// PTX does not record -maxrregcount, which the executor needs when it asks ptxas about registers.
static void note_register_limit(JobBuild *built, const Options *options) {
    Str *module = &built->request.module;
    vec_each (flag, &options->device) {
        if (!module->len || !strstr(*flag, "-maxrregcount")) continue;
        *module = arena_printf(&built->arena, "// %s\n%s", *flag, module->data);
        module->len++;
    }
}

static bool describe_device_code(JobBuild *built, const BuildSettings *settings, Failure *failure) {
    DeviceCode *code = &built->device_code;
    RunRequest *request = &built->request;
    const Build *module = built->device.started ? &built->device : NULL;
    request->is_from_nvcc = code->is_from_nvcc;
    if (module) request->module = device_build_image(module);
    ptx_module_read(&code->ptx, (module ? module : &built->host)->output.ptx);
    if (!device_code_describe_kernels(code, module, request, failure)) {
        // CuTe's TMA descriptor, for one, has another alignment there.
        if (module && module->input.reads_other_headers)
            built->needs_nvcc = "a library's type that has another size under NVRTC";
        return false;
    }
    held_kernels_describe(code, &built->plans[SIDE_HOST], request);
    if (module && (built->needs_nvcc = split_compare_layouts(built))) return false;
    Str ptx = device_code_link(code, &(module ? &code->plan : &built->plans[SIDE_DEVICE])->reach,
                               request);
    if (module) device_constants_describe(code, module, request);
    if (ptx.len) request->module = (Str){ptx.data, ptx.len + 1};
    if (target_has_machine_code(settings->target))
        request->ptx = ptx.len ? ptx : (module ? module : &built->host)->output.ptx;
    else
        note_register_limit(built, settings->options);
    if (!ptx.len || !target_has_machine_code(settings->target)) return true;
    buf_add(&built->linked.input.code, ptx);
    bool ok = assemble(settings->compiler, &built->linked, settings->options, settings->target,
                       settings->frontend, failure);
    request->module = built->linked.output.binary;
    return ok;
}

// A device function or variable that is only declared so far may be defined in the next cell.
static bool awaits_definitions(const Build *refused, const JobCells *job) {
    if (causes_in_nvrtc_log(refused->output.log) & CAUSE_UNDEFINED_ON_DEVICE) return true;
    Diagnostics diagnostics = {0};
    diagnostics_parse(&diagnostics, refused->output.log, &refused->input, true);
    bool awaits = diagnostics_first_error(&diagnostics);
    vec_each (error, &diagnostics)
        awaits &= !error->is_error || split_lacks_variable(job, error);
    diagnostics_free(&diagnostics);
    return awaits;
}

// Kernels for another GPU may be defined, to be listed. A launch compiles them again, and fails.
static bool suits_foreign_target(JobBuild *built, const BuildSettings *settings, Failure *failure) {
    Build *build = &built->foreign;
    if (!settings->foreign.ptx.number) return false;
    build->input.labels = &settings->compiler->labels;
    emit_for_nvrtc(&built->device_code.plan.unit, &build->input);
    StrList names = {0};
    vec_each (name, &built->device.names)
        list_push(&build->arena, &names, arena_str(&build->arena, *name));
    return device_build_start(settings->compiler, build, names, settings->options,
                              settings->foreign, failure) &&
           device_build_finish(settings->compiler, build, settings->frontend, failure) &&
           build->output.succeeded;
}

static bool finish(JobBuild *built, const JobCells *job, const BuildSettings *settings,
                   Failure *failure) {
    if (!device_build_finish(settings->compiler, &built->device, settings->frontend, failure))
        return false;
    Build *device = &built->device;
    bool is_refused = device->started && !device->output.succeeded;
    built->awaits_definitions = is_refused && awaits_definitions(device, job);
    if (is_refused && runs_nothing(built) &&
        (built->awaits_definitions || suits_foreign_target(built, settings, failure))) {
        built->awaits_definitions = false;
        build_free(settings->compiler, device);
        device_code_free(&built->device_code);
    }
    if (failure->kind) return false;
    // The errors that are left for that GPU are the ones to mend.
    collect_diagnostics(built, built->foreign.finished ? &built->foreign : device, true);
    collect_diagnostics(built, &built->host, false);
    const Build *refuser = built->host.output.succeeded ? device : &built->host;
    if (refuser->started && !refuser->output.succeeded) {
        const Diagnostic *first = diagnostics_first_error(&built->diagnostics);
        built->awaits_definitions &= refuser == device;
        if (first && !runs_nothing(built) && split_lacks_variable(job, first))
            return token_fail(
                failure, first->token,
                "the device variable '%.*s' is declared extern, but no cell defines it",
                STR_ARG(first->token->text));
        if (!first && str_contains(refuser->output.log, ABI_LAYOUTS))
            built->needs_nvcc = "a class whose layout could not be checked";
        return false;
    }
    if (settings->options->refuses_warnings && settings->compiler->tools.nvcc &&
        str_contains(device->output.log, ": warning")) {
        built->needs_nvcc = "a warning that -Werror may make an error";
        return false;
    }
    built->is_compiled = true;
    if (!split_check_builtins(built, failure)) return false;
    RunRequest *request = &built->request;
    request->is_program = job->kind == JOB_PROGRAM;
    if (request->is_program)
        object_find(built->host.output.binary, str_from("main"), &request->main_address);
    request->binds_lazily = runs_nothing(built);
    // A variable that is only declared so far may be defined in the next cell.
    if (runs_nothing(built) && !initializes_statics(&built->plans[SIDE_HOST].unit))
        object_allow_undefined_data(built->host.output.binary);
    request->initializer_bytes = built->object.initializer_bytes;
    return (runs_nothing(built) ||
            libraries_find(&built->object, built->host.output.binary, settings, &built->arena,
                           &request->libraries, failure)) &&
           describe_device_code(built, settings, failure);
}

static bool start_host_build(JobBuild *built, const BuildSettings *settings, Failure *failure) {
    const Unit *unit = &built->plans[SIDE_HOST].unit;
    Build *host = &built->host;
    if (!unit->has_nvcc_headers)
        return host_build_start(settings->compiler, host, settings->options, failure);
    if (!host->input.reads_other_headers &&
        !nvcc_build_host_code(settings->compiler, host, settings->options, settings->target,
                              settings->frontend, failure))
        return false;
    if (!host->output.succeeded || str_contains(host->output.binary, ABI_LACKS_DEVICE_CODE))
        built->needs_nvcc = headers_need_nvcc(unit);
    return !built->needs_nvcc;
}

static bool build_split(JobBuild *built, const JobCells *job, const BuildSettings *settings,
                        Failure *failure) {
    Plan *host = &built->plans[SIDE_HOST];
    DeviceCode *code = &built->device_code;
    plan_host(host, job, FORM_HOST, SIDE_HOST, (StrList){0});
    bool in_parallel = device_code_guess_kernels(code, host);
    device_code_plan(code, host);
    host->unit.has_nvcc_headers = route_may_spare_nvcc(host, settings);
    built->needs_nvcc = plan_needs_nvcc(host);
    if (!built->needs_nvcc && route_has_linked_kernel(host, settings))
        built->needs_nvcc = "a compiled library's kernel";
    if (!built->needs_nvcc && code->is_needed) built->needs_nvcc = plan_needs_nvcc(&code->plan);
    if (built->needs_nvcc || !plan_check_flaws(host, failure)) return false;
    emit_for_host(&host->unit, &settings->compiler->tools, &built->host.input);
    emit_layout_probe(&host->unit, &host->unit, (Str){0}, &built->host.input);
    if (!start_host_build(built, settings, failure)) return false;
    if ((in_parallel && !start_device_build(built, settings, failure)) ||
        !finish_host_build(built, settings, failure))
        return false;
    if (built->host.input.reads_other_headers &&
        str_contains(built->host.output.binary, ABI_LIBRARY_KERNEL)) {
        built->needs_nvcc = "a library's kernel";
        return false;
    }
    device_code_list_kernels(code, &built->object);
    if (!in_parallel) {
        device_code_plan(code, host);
        if (code->is_needed && (built->needs_nvcc = plan_needs_nvcc(&code->plan))) return false;
        if (!start_device_build(built, settings, failure)) return false;
    }
    return finish(built, job, settings, failure);
}

static bool build_with_nvcc(JobBuild *built, const JobCells *job, const BuildSettings *settings,
                            Failure *failure) {
    const char *reason = built->nvcc_reason;
    if (!settings->compiler->tools.nvcc)
        return failure_set(failure, FAILURE_SETUP,
                           "%s needs nvcc, which was not found; " REMEDY_NVCC, reason);
    DeviceCode *code = &built->device_code;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        plan_host(&built->plans[side], job, FORM_WHOLE, side,
                  device_addresses_producers(code, false));
        if (!folding_apply(&built->plans[side], settings, failure)) return false;
    }
    Options options = *settings->options; // borrowed
    emit_for_nvcc(&built->plans[SIDE_HOST].unit, &built->plans[SIDE_DEVICE].unit,
                  &settings->compiler->tools, &built->host.input);
    emit_instances(device_addresses_producers(code, true), &built->host.input);
    bool launches_on_device = false;
    vec_each (item, &built->plans[SIDE_DEVICE].reach.items)
        launches_on_device |= item_launches_on_device(*item);
    options.relocatable |= launches_on_device;
    options.links_kernels = route_has_linked_kernel(&built->plans[SIDE_HOST], settings);
    code->is_from_nvcc = true;
    code->is_relocatable = options.relocatable;
    bool ok = plan_check_flaws(&built->plans[SIDE_HOST], failure) &&
              nvcc_build(settings->compiler, &built->host, &options, settings->target,
                         settings->frontend, failure) &&
              finish_host_build(built, settings, failure) && finish(built, job, settings, failure);
    return ok;
}

// Of all beside the notebook's text that decides what its code does.
static uint64_t hash_settings(const Attempt *attempt) {
    const BuildSettings *settings = attempt->settings;
    uint64_t hash = options_hash(settings->options) + settings->compiler->libraries.edits;
    Includes includes = notebook_includes(attempt->job->notebook, SIDE_DEVICE);
    vec_each (include, &includes)
        if (include->library && include->macros.len) hash = str_hash(include->macros, hash);
    vec_free(&includes);
    return hash;
}

static void restart(JobBuild *built, const Attempt *attempt) {
    const BuildSettings *settings = attempt->settings;
    job_build_free(built, settings->compiler);
    built->host.input.labels = &settings->compiler->labels;
    built->host.links_executor = !settings->target.is_gpu;
    // The points of a sweep are compared by their machine code.
    built->host.may_keep_instances = !attempt->job->is_sweep_point;
    built->device_code = (DeviceCode){.job = attempt->job,
                                      .loaded = &attempt->loaded->device_code,
                                      .with_producers = attempt->with_producers,
                                      .options_hash = hash_settings(attempt),
                                      .keeps_names = settings->options->keeps_names,
                                      .library_edits = settings->compiler->libraries.edits};
}

// With a reason for nvcc, or else split.
static bool build_by_route(JobBuild *built, const Attempt *attempt, const char *nvcc_reason) {
    Failure *failure = attempt->failure;
    Strs owned = {0};
    bool ok;
    do {
        restart(built, attempt);
        snprintf(built->nvcc_reason, sizeof built->nvcc_reason, "%s", nvcc_reason);
        ok = *nvcc_reason ? build_with_nvcc(built, attempt->job, attempt->settings, failure)
                          : build_split(built, attempt->job, attempt->settings, failure);
    } while (ok ? library_needs_find(built, attempt->job, attempt->settings->options)
                : !failure->kind &&
                      (corrections_apply(built, attempt->job, &owned) ||
                       (built->awaits_definitions && job_cells_leave_out_unused(attempt->job))));
    if (!ok) corrections_disown(attempt->job, &owned);
    vec_free(&owned);
    ok = ok && library_needs_link(built, attempt->job, failure);
    if (ok && attempt->job->kind == JOB_PROGRAM && attempt->settings->options->link.len)
        statics_link_program(&built->object, &built->arena, &built->request);
    if (!ok || attempt->job->kind != JOB_CELL) return ok;
    const LoadedStatics *loaded = &attempt->loaded->statics;
    const Plan *plan = &built->plans[SIDE_HOST];
    statics_link(loaded, plan, &built->object, attempt->settings->compiler->libraries.edits,
                 &built->arena, &built->request, &built->statics);
    statics_link_functions(loaded, plan, &built->object, hash_settings(attempt), &built->arena,
                           &built->request, &built->statics);
    return ok;
}

// `may_retry` lets nvcc try what the others refused.
static bool build_by_best_route(JobBuild *built, const Attempt *attempt, bool may_retry) {
    if (attempt->settings->options->relocatable) return build_by_route(built, attempt, "-rdc");
    if (build_by_route(built, attempt, "")) return true;
    char reason[sizeof built->nvcc_reason];
    if (built->needs_nvcc)
        snprintf(reason, sizeof reason, "%s", built->needs_nvcc);
    else if (may_retry && route_nvcc_may_accept(built, attempt->settings, attempt->failure))
        route_describe_refusal(built, attempt->failure, reason, sizeof reason);
    else
        return false;
    failure_clear(attempt->failure);
    return build_by_route(built, attempt, reason);
}

static bool build_cell(JobBuild *built, Attempt *attempt) {
    Failure *failure = attempt->failure;
    if (!build_by_best_route(built, attempt, true)) return false;
    attempt->with_producers = device_addresses_need_producers(&built->device_code);
    if (attempt->with_producers && !build_by_best_route(built, attempt, true)) {
        if (failure->kind && failure->kind != FAILURE_COMPILE) return false;
        // A producer that no longer compiles must not stop the calls that do not need it.
        failure_clear(failure);
        attempt->with_producers = false;
        if (!build_by_best_route(built, attempt, true)) return false;
    }
    return runs_nothing(built) || device_addresses_check(&built->device_code, failure);
}

// Whether the program names something of the notebook's that it does not define itself. With
// `declared_only`, only the names of its forward declarations count.
static bool could_import(const JobCells *job, bool declared_only) {
    const Notebook *program = job->notebook;
    vec_each (item, &job->code->sides[SIDE_HOST]->items) {
        if (declared_only && !(*item)->is_forward) continue;
        Tokens words = declared_only ? (*item)->declarator.full_name : (*item)->tokens;
        for (const Token *at = words.begin; at < words.end; at++) {
            const Items *own = definitions_find(&program->definitions[SIDE_HOST], at->text);
            if (at->kind == TOKEN_WORD && (!own || vec_last(own)->is_forward) &&
                !token_among(at, NAMELESS_ITEMS " " DIRECTIVE_ITEMS) &&
                notebook_find(program->outer, SIDE_HOST, at->text))
                return true;
        }
    }
    return false;
}

bool job_build(JobBuild *built, JobCells *job, const BuildSettings *settings,
               const WorkerContents *loaded, Failure *failure) {
    Attempt attempt = {job, settings, loaded, failure, false};
    if (!split_check_launches(job, failure) || !split_check_jumps(job, failure) ||
        !library_layouts_compare(job, settings, failure))
        return false;
    if (job->kind == JOB_CELL) return build_cell(built, &attempt);
    if (!could_import(job, false)) return build_by_best_route(built, &attempt, true);
    // A program is tried alone first, so that a local name which the notebook also has cannot
    // change it.
    if (!could_import(job, true) && build_by_best_route(built, &attempt, false)) return true;
    if (failure->kind) return false;
    job->notebook->imports = job->notebook->outer;
    return build_by_best_route(built, &attempt, true);
}
