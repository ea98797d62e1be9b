// Splitting the code between g++ and NVRTC is tried first, as it is many times faster. nvcc gets
// the code whole when planning finds that it must, or when the errors may come from the split.
#include "notebook/build.h"

#include <ctype.h>
#include <stdio.h>

// Symbols of these libraries begin with the prefix and a capital letter. The driver is always
// there.
static const struct {
    const char *prefix, *file, *title;
} gpu_libraries[] = {
    {"cublasLt", "libcublasLt", "cuBLASLt"}, {"cublas", "libcublas", "cuBLAS"},
    {"cufft", "libcufft", "cuFFT"},          {"curand", "libcurand", "cuRAND"},
    {"cusparse", "libcusparse", "cuSPARSE"}, {"cusolver", "libcusolver", "cuSOLVER"},
    {"cudnn", "libcudnn", "cuDNN"},          {"nvrtc", "libnvrtc", "NVRTC"},
    {"cu", NULL, "the driver API"},
};

void product_free(Product *product, Compiler *compiler) {
    json_decref(product->request);
    diagnostics_free(&product->diagnostics);
    object_free(&product->object);
    build_free(compiler, &product->host);
    build_free(compiler, &product->device);
    device_code_free(&product->device_code);
    for (Side side = 0; side < SIDE_COUNT; side++)
        plan_free(&product->plans[side]);
    *product = (Product){0};
}

// What cpu/runtime/driver.c has.
static const char executor_driver_functions[] =
    "cuInit cuDriverGetVersion cuDeviceGetCount cuDeviceGet cuDeviceGetName "
    "cuCtxGetDevice cuMemGetAddressRange_v2";

static bool add_libraries(Product *product, const World *world, Failure *failure) {
    json_t *paths = json_array();
    json_object_set_new(product->request, "libraries", paths);
    for (size_t i = 0; i < countof(gpu_libraries); i++) {
        const char *prefix = gpu_libraries[i].prefix, *file = gpu_libraries[i].file,
                   *title = gpu_libraries[i].title;
        Str used = {0};
        vec_each (symbol, &product->object.undefined)
            if (str_starts(*symbol, prefix) &&
                isupper((unsigned char)symbol->data[strlen(prefix)]) &&
                !str_among(*symbol, executor_driver_functions))
                used = *symbol;
        if (!used.len) continue;
        if (!world->target.is_gpu && strcmp(prefix, "nvrtc") != 0)
            return failure_set(failure, "Unsupported", "%s needs a GPU: the CPU executor has no %s",
                               title, used.data);
        const char *path = file ? toolchain_library(&world->compiler->tools, file) : NULL;
        if (file && !path)
            return failure_set(failure, "SetupError", "%s is not installed: there is no %s in %s",
                               title, file, world->compiler->tools.cuda_home);
        if (path) json_array_append_new(paths, json_text(str_from(path)));
    }
    return true;
}

// A function's statics and a header's globals stay one object until what they belong to changes.
static void add_statics(Product *product, const Parts *parts, const World *world) {
    json_t *versions = json_object();
    json_object_set_new(product->request, "statics", versions);
    vec_each (symbol, &product->object.writable) {
        bool describes_type = str_starts(*symbol, "_ZT"); // a vtable or a typeinfo
        if (parts->notebook->is_program || !str_contains(*symbol, NOTEBOOK_NAMESPACE) ||
            describes_type)
            continue;
        Buf spelled = {0};
        symbol_demangle(&spelled, *symbol);
        Reach reach = {.notebook = parts->notebook, .form = FORM_HOST};
        // A local static's own name is no definition's.
        bool is_local = str_starts(*symbol, "_ZZ") || str_starts(*symbol, "_ZGVZ");
        if (is_local && strrchr(spelled.data, ':'))
            buf_truncate(&spelled, (size_t)(strrchr(spelled.data, ':') - spelled.data));
        reach_add_text(&reach, buf_str(&spelled));
        json_object_set_new(versions, symbol->data,
                            json_sprintf("%lx", reach_hash(&reach) + options_hash(world->options)));
        reach_free(&reach);
        buf_free(&spelled);
    }
}

static void collect_diagnostics(Product *product, const Build *build, bool from_device) {
    if (build->artifact.facts)
        diagnostics_parse(&product->diagnostics, json_get_str(build->artifact.facts, "log"),
                          &build->text, from_device);
}

static bool start_device_build(Product *product, const World *world, Failure *failure) {
    DeviceCode *code = &product->device_code;
    if (!code->is_needed) return true;
    json_t *names = device_code_names(code);
    bool ok = plan_check_flaws(&code->plan, failure) &&
              device_build_start(world->compiler, &product->device, &code->plan.unit, names,
                                 world->options, world->target, failure);
    json_decref(names);
    return ok;
}

static bool finish_host_build(Product *product, const World *world, Failure *failure) {
    if (!host_build_finish(world->compiler, &product->host, world->frontend, failure)) return false;
    return !product->host.succeeded ||
           object_read(&product->object, &product->host.artifact.bytes) ||
           failure_set(failure, "CompileError",
                       "a kernel's instance cannot be named from outside its function");
}

static bool runs_nothing(const Product *product) {
    const Unit *unit = &product->plans[SIDE_HOST].unit;
    return !unit->is_program && !unit->run.steps.len;
}

static bool finish(Product *product, const Parts *parts, const World *world, Failure *failure) {
    if (!device_build_finish(world->compiler, &product->device, world->frontend, failure))
        return false;
    Build *device = &product->device;
    // A device function that is only declared so far may be defined in the next cell.
    if (device->started && !device->succeeded && runs_nothing(product) &&
        str_contains(json_get_str(device->artifact.facts, "log"), "Unresolved extern")) {
        build_free(world->compiler, device);
        device_code_free(&product->device_code);
    }
    collect_diagnostics(product, device, true);
    collect_diagnostics(product, &product->host, false);
    if (!product->host.succeeded || (device->started && !device->succeeded)) return false;
    product->request = json_pack("{sb sb sI}", "program", parts->notebook->is_program, "lazy",
                                 runs_nothing(product), "initializer_bytes",
                                 (json_int_t)product->object.initializer_bytes);
    add_statics(product, parts, world);
    return (runs_nothing(product) || add_libraries(product, world, failure)) &&
           device_code_describe(&product->device_code, device->started ? device : NULL,
                                product->request, failure);
}

static bool build_split(Product *product, const Parts *parts, const World *world,
                        Failure *failure) {
    Plan *host = &product->plans[SIDE_HOST];
    DeviceCode *code = &product->device_code;
    plan_host(host, parts, FORM_HOST, SIDE_HOST);
    bool in_parallel = device_code_guess_kernels(code, host);
    device_code_plan(code, host, true);
    product->needs_nvcc = plan_needs_nvcc(host);
    if (!product->needs_nvcc && code->is_needed) product->needs_nvcc = plan_needs_nvcc(&code->plan);
    if (product->needs_nvcc || !plan_check_flaws(host, failure)) return false;
    if (!host_build_start(world->compiler, &product->host, &host->unit, world->options, failure))
        return false;
    if ((in_parallel && !start_device_build(product, world, failure)) ||
        !finish_host_build(product, world, failure))
        return false;
    device_code_list_kernels(code, &product->object);
    if (!in_parallel) {
        device_code_plan(code, host, true);
        if (!start_device_build(product, world, failure)) return false;
    }
    return finish(product, parts, world, failure);
}

static bool build_with_nvcc(Product *product, const Parts *parts, const World *world,
                            Failure *failure) {
    const char *reason = product->nvcc_reason;
    if (!world->compiler->tools.nvcc)
        return failure_set(failure, "SetupError",
                           "%s needs nvcc, which was not found; " REMEDY_NVCC, reason);
    Options options;
    options_copy(&options, world->options);
    Unit units[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        plan_host(&product->plans[side], parts, FORM_WHOLE, side);
        units[side] = product->plans[side].unit;
    }
    json_t *lent = json_array();
    bool launches_on_device = false;
    vec_each (item, &product->plans[SIDE_DEVICE].reach.items) {
        launches_on_device |= item_launches_on_device(*item);
        if ((*item)->kind == ITEM_DEVICE_VARIABLE && !parts->notebook->is_program)
            json_array_append_new(lent, json_sprintf("%lx", (*item)->id));
    }
    options.relocatable |= launches_on_device;
    if (json_array_size(lent))
        device_code_plan(&product->device_code, &product->plans[SIDE_HOST], false);
    bool ok = !launches_on_device || world->target.is_gpu || runs_nothing(product) ||
              failure_set(failure, "Unsupported",
                          "dynamic parallelism needs a GPU: the CPU executor cannot launch a "
                          "kernel from a kernel");
    ok = ok && plan_check_flaws(&product->plans[SIDE_HOST], failure) &&
         nvcc_build_start(world->compiler, &product->host, units, &options, world->target,
                          failure) &&
         start_device_build(product, world, failure) &&
         finish_host_build(product, world, failure) && finish(product, parts, world, failure);
    if (ok) json_object_set(product->request, "lent", lent);
    json_decref(lent);
    options_free(&options);
    return ok;
}

// Under nvcc each side sees the other's headers.
static bool may_be_system_name(const Product *product, const World *world,
                               const Diagnostic *error) {
    Str word = error->token->text;
    if (str_starts(word, "__") || str_starts(word, "atomic") ||
        str_among(word, "sinpi sinpif cospi cospif erfinv erfinvf normcdfinv normcdfinvf"))
        return true;
    if (!error->from_device) return false;
    const Includes *includes = &product->plans[SIDE_HOST].unit.includes;
    return str_ends(word, "_t") || str_contains_any(word, "cuda cufft cublas numeric_limits") ||
           compiler_system_macro(world->compiler, word, includes, world->options, world->frontend)
               .len;
}

// Whether the errors could come from splitting the code, and not from the code. nvcc takes a
// second to say so, which a typing mistake should not cost.
static bool nvcc_may_accept(const Product *product, const Parts *parts, const World *world,
                            const Failure *failure) {
    const Diagnostic *error = diagnostics_first_error(&product->diagnostics);
    if (failure->name || !error)
        return failure->name && strcmp(failure->name, "CompileError") == 0 &&
               product->host.succeeded && !product->request;
    Str message = buf_str(&error->message);
    if (str_starts(message, "expected ") || str_contains(message, "No such file") ||
        str_contains(message, DEVICE_ONLY_MARK))
        return false;
    if (parts->notebook->is_program) return true;
    bool undefined =
        str_contains(message, "is undefined") || str_contains(message, "was not declared");
    if (undefined) return error->token && may_be_system_name(product, world, error);
    return error->from_device || str_contains_any(message, "cub cooperative_groups wmma weak");
}

// A function that has the very signature of a system one cannot overload it, and hides it instead.
static bool hide_conflicts(const Product *product, Notebook *notebook) {
    bool found = false;
    vec_each (diagnostic, &product->diagnostics) {
        const Token *token = diagnostic->token;
        const Unit *unit = diagnostic->from_device ? &product->device_code.plan.unit
                                                   : &product->plans[SIDE_HOST].unit;
        if (!diagnostic->is_error || !token ||
            !str_contains_any(buf_str(&diagnostic->message), "conflicts already using-declaration"))
            continue;
        vec_each (name, &unit->overloads) {
            Str line =
                source_line(token->source, source_position(token->source, token->offset).line);
            if (!memmem(line.data, line.len, name->data, name->len) ||
                map_get(&notebook->hiding_functions, *name))
                continue;
            map_put(&notebook->hiding_functions, arena_str(&notebook->arena, *name), notebook);
            found = true;
        }
    }
    return found;
}

static const char *describe_refusal(const Product *product, const Failure *failure, char *text,
                                    size_t size) {
    const Diagnostic *error = diagnostics_first_error(&product->diagnostics);
    Str said = buf_str(error ? &error->message : &failure->message), first = str_cut(&said, '\n');
    snprintf(text, size, "code that %s refuses (%.*s)",
             error && !error->from_device ? "the host compiler" : "NVRTC",
             STR_ARG(str_slice(first, 0, size / 2)));
    return text;
}

static void restart(Product *product, const Parts *parts, const World *world,
                    const Registry *registry, const char *nvcc_reason) {
    product_free(product, world->compiler);
    product->device_code = (DeviceCode){
        .parts = parts, .registry = registry, .options_hash = options_hash(world->options)};
    if (nvcc_reason) snprintf(product->nvcc_reason, sizeof product->nvcc_reason, "%s", nvcc_reason);
}

bool product_build(Product *product, const Parts *parts, const World *world,
                   const Registry *registry, bool may_retry, Failure *failure) {
    char refusal[sizeof product->nvcc_reason];
    const char *reason = world->options->relocatable ? "-rdc" : NULL;
    for (;;) {
        restart(product, parts, world, registry, reason);
        if (reason ? build_with_nvcc(product, parts, world, failure)
                   : build_split(product, parts, world, failure))
            return true;
        if (!failure->name && hide_conflicts(product, parts->notebook)) continue;
        if (reason) return false;
        reason = product->needs_nvcc;
        if (!reason && may_retry && world->compiler->tools.nvcc &&
            nvcc_may_accept(product, parts, world, failure))
            reason = describe_refusal(product, failure, refusal, sizeof refusal);
        if (!reason) return false;
        failure_clear(failure);
    }
}
