// <<<...>>> becomes cudacell_configure and then a stub's cudacell_launch. A failure is explained at
// once, while the shape and the stack are at hand, and is forgotten if the code asks for the error.
#include "worker/launch.h"

#include "base/alloc.h"
#include "base/cxx_library.h"
#include "worker/gpus.h"
#include "worker/last_launches.h"
#include "worker/modules.h"
#include "worker/services.h"
#include "worker/symbols.h"

#include <dlfcn.h>
#include <stdio.h>

enum { MOST_NESTED_LAUNCHES = 16, RECENT_KERNELS = 4, LONGEST_NAME = 200 };

typedef struct {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
    bool is_used;
} Shape;

typedef struct {
    const void *handle;
    enum { OUR_STUB, NVCC_KERNEL, NVCC_STUB } kind; // of the handle
} Launched;

// A stack, since working out one launch's arguments may make another.
static _Thread_local struct {
    Shape shapes[MOST_NESTED_LAUNCHES];
    size_t depth;
    UnreadErrors unread; // as the runtime's last error is, this is each thread's own
    Launched recent[RECENT_KERNELS];
    const char *explained; // the function that `unread.latest` is about, and its error
    cudaError_t explained_error;
    bool is_in_stub;      // one of nvcc's, which has taken its configuration
    bool last_told_first; // the latest call was the first to return cudaErrorAssert
} launches;

static void forget_unread(void) {
    buf_free(&launches.unread.failure.reason);
    if (!launches.unread.warning_lasts) buf_free(&launches.unread.warning.reason);
}

void launch_forget_warning(void) {
    launches.unread.warning_lasts = false;
    buf_free(&launches.unread.warning.reason);
    runtime.cudaGetLastError();
}

void launch_forget_unread(void) {
    launch_forget_warning();
    buf_free(&launches.unread.latest.reason);
    forget_unread();
}

void launch_begin_cell(void) {
    launches.unread.warning_lasts = false;
    buf_free(&launches.unread.latest.reason);
    buf_free(&launches.unread.refusal);
    forget_unread();
    memset(&launches, 0, sizeof launches);
}

const UnreadErrors *launch_unread(void) {
    return &launches.unread;
}

char *worker_take_unread_error(void) {
    if (!launches.unread.failure.reason.len) return NULL;
    runtime.cudaGetLastError();
    return buf_take(&launches.unread.failure.reason);
}

char *launch_take_refusal(void) {
    return launches.unread.refusal.len ? buf_take(&launches.unread.refusal) : NULL;
}

// For each error that the code is given. cudacell_dropped takes it back if the code did not look.
static cudaError_t tell(cudaError_t error) {
    launches.last_told_first = error == cudaErrorAssert && !launches.unread.read_assertion;
    launches.unread.read_assertion |= error == cudaErrorAssert;
    return error;
}

cudaError_t launch_synchronize(void) {
    return tell(runtime.cudaDeviceSynchronize());
}

cudaError_t launch_get_last_error(void) {
    forget_unread();
    return tell(runtime.cudaGetLastError());
}

cudaError_t launch_peek_at_last_error(void) {
    forget_unread();
    return tell(runtime.cudaPeekAtLastError());
}

// NULL when unknown.
static const char *symbol_of(Launched kernel) {
    if (kernel.kind == OUR_STUB) return modules_kernel_symbol(kernel.handle);
    static _Thread_local int (*getters[NVCC_STUB + 1])(const char **, const void *);
    if (!getters[kernel.kind])
        getters[kernel.kind] =
            (__typeof__(*getters))(worker_on_gpu() && kernel.kind == NVCC_KERNEL
                                       ? worker_driver_symbol("cuKernelGetName")
                                       : worker_runtime_symbol("cudaFuncGetName"));
    const char *name = NULL;
    if (getters[kernel.kind]) getters[kernel.kind](&name, kernel.handle);
    return name;
}

static void add_kernel_name(Buf *out, Launched kernel) {
    const char *name =
        kernel.kind == OUR_STUB ? modules_kernel_name(kernel.handle) : symbol_of(kernel);
    size_t start = out->len;
    kernel_name_briefly(out, name ? name : "a kernel");
    buf_truncate(out, start + LONGEST_NAME);
}

void launch_describe_recent(Buf *out) {
    for (size_t i = 0; i < RECENT_KERNELS && launches.recent[i].handle; i++) {
        if (i) buf_puts(out, " or ");
        add_kernel_name(out, launches.recent[i]);
    }
}

static size_t device_limit(enum cudaDeviceAttr attribute) {
    int device = 0, limit = 0;
    runtime.cudaGetDevice(&device);
    runtime.cudaDeviceGetAttribute(&limit, attribute, device);
    return (size_t)limit;
}

static bool explain_dimensions(Buf *out, const char *what, dim3 size,
                               enum cudaDeviceAttr first_limit) {
    const unsigned sizes[] = {size.x, size.y, size.z};
    for (int axis = 0; axis < 3; axis++) {
        size_t limit = device_limit(first_limit + axis);
        if (sizes[axis] && sizes[axis] <= limit) continue;
        buf_printf(out, "the %s's %c size is %u; it must be from 1 to %zu", what, 'x' + axis,
                   sizes[axis], limit);
        return true;
    }
    return false;
}

static void explain_launch(Buf *out, const void *kernel, const Shape *shape, cudaError_t error) {
    size_t threads = (size_t)shape->block.x * shape->block.y * shape->block.z,
           most = device_limit(cudaDevAttrMaxThreadsPerBlock);
    struct cudaFuncAttributes needs = {0};
    if (error == cudaErrorNoKernelImageForDevice && gpus_explain_foreign(out)) return;
    if (threads > most) {
        buf_printf(out, "%zu threads per block; the limit is %zu", threads, most);
    } else if (explain_dimensions(out, "block", shape->block, cudaDevAttrMaxBlockDimX) ||
               explain_dimensions(out, "grid", shape->grid, cudaDevAttrMaxGridDimX)) {
        return;
    } else if (runtime.cudaFuncGetAttributes(&needs, kernel) == cudaSuccess &&
               threads > (size_t)needs.maxThreadsPerBlock) {
        buf_printf(out, "%zu threads per block; ", threads);
        if (error == cudaErrorLaunchOutOfResources)
            buf_printf(out, "each needs %d registers, and a block's %zu registers limit it to %d",
                       needs.numRegs, device_limit(cudaDevAttrMaxRegistersPerBlock),
                       needs.maxThreadsPerBlock);
        else
            buf_printf(out, "this kernel's registers or __launch_bounds__ limit it to %d",
                       needs.maxThreadsPerBlock);
    } else if (needs.maxThreadsPerBlock &&
               shape->shared > (size_t)needs.maxDynamicSharedSizeBytes) {
        buf_printf(out,
                   "%zu bytes of dynamic shared memory; the limit is %d, which "
                   "cudaFuncSetAttribute can raise to %zu",
                   shape->shared, needs.maxDynamicSharedSizeBytes,
                   device_limit(cudaDevAttrMaxSharedMemoryPerBlockOptin) - needs.sharedSizeBytes);
    } else {
        buf_puts(out, runtime.cudaGetErrorString(error));
    }
}

static void move_to_front(Launched *recent, Launched kernel) {
    size_t old = 0;
    while (old + 1 < RECENT_KERNELS && recent[old].handle != kernel.handle)
        old++;
    memmove(recent + 1, recent, old * sizeof kernel);
    recent[0] = kernel;
}

static cudaError_t note_launch(Launched kernel, const Shape *shape, cudaError_t error) {
    Unread *failure = &launches.unread.failure;
    if (!error) {
        move_to_front(launches.recent, kernel);
        last_launches_record(symbol_of(kernel), shape->block, shape->shared);
    } else if (!failure->reason.len) {
        failure->frames = guard_frames();
        buf_puts(&failure->reason, "the launch of ");
        add_kernel_name(&failure->reason, kernel);
        buf_puts(&failure->reason, " failed: ");
        explain_launch(&failure->reason, kernel.handle, shape, error);
        buf_printf(&failure->reason, " (%s)", runtime.cudaGetErrorName(error));
        if (!launches.unread.refusal.len)
            buf_add(&launches.unread.refusal, buf_str(&failure->reason));
    }
    return error;
}

EXPORTED void cudacell_configure(const dim3 *grid, const dim3 *block, size_t shared,
                                 cudaStream_t stream) {
    // Left over from launches whose arguments threw.
    if (launches.depth == MOST_NESTED_LAUNCHES) launches.depth = 0;
    launches.shapes[launches.depth++] = (Shape){*grid, *block, shared, stream, false};
}

// `name` may be NULL.
static void note_missing_shape(const char *name) {
    Unread *failure = &launches.unread.failure;
    if (failure->reason.len) return;
    failure->frames = guard_frames();
    buf_printf(&failure->reason, "%s is a kernel: launch it as %s<<<blocks, threads>>>(...)",
               name ? name : "the function that is called", name ? name : "name");
}

EXPORTED void cudacell_launch(const void *kernel, void **arguments) {
    if (!launches.depth || launches.shapes[launches.depth - 1].is_used) {
        // As in nvcc's stub, this sets the runtime's last error to cudaErrorMissingConfiguration.
        Shape none;
        runtime.__cudaPopCallConfiguration(&none.grid, &none.block, &none.shared, &none.stream);
        note_missing_shape(modules_kernel_name(kernel));
        return;
    }
    launches.shapes[launches.depth - 1].is_used = true;
    Shape shape = launches.shapes[launches.depth - 1];
    kernel = modules_build_to_launch(kernel);
    symbols_before_launch(shape.stream);
    note_launch((Launched){kernel, OUR_STUB}, &shape,
                runtime.cudaLaunchKernel(kernel, shape.grid, shape.block, arguments, shape.shared,
                                         shape.stream));
}

EXPORTED void cudacell_launched(void) {
    if (launches.depth && !launches.shapes[--launches.depth].is_used)
        worker_fail(FAILURE_CUDA, "the function before <<< is not a kernel: mark it __global__");
}

cudaError_t launch_for_nvcc(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                            size_t shared, cudaStream_t stream) {
    launches.is_in_stub = false;
    symbols_before_launch(stream);
    return note_launch((Launched){kernel, NVCC_KERNEL}, &(Shape){grid, block, shared, stream, true},
                       runtime.__cudaLaunchKernel(kernel, grid, block, arguments, shared, stream));
}

cudaError_t launch_pop_configuration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
    cudaError_t error = runtime.__cudaPopCallConfiguration(grid, block, shared, stream);
    launches.is_in_stub = !error;
    if (error == cudaErrorMissingConfiguration) note_missing_shape(NULL);
    return error;
}

bool launch_is_in_stub(void) {
    return launches.is_in_stub;
}

cudaError_t launch_for_older_nvcc(const void *stub, dim3 grid, dim3 block, void **arguments,
                                  size_t shared, cudaStream_t stream) {
    launches.is_in_stub = false;
    symbols_before_launch(stream);
    return note_launch((Launched){stub, NVCC_STUB}, &(Shape){grid, block, shared, stream, true},
                       runtime.cudaLaunchKernel(stub, grid, block, arguments, shared, stream));
}

static bool allocates(const char *function) {
    return strstr(function, "Malloc") || strstr(function, "HostAlloc");
}

static void describe_failure(Unread *unread, const char *function, cudaError_t error, Str why) {
    unread->frames = guard_frames();
    buf_printf(&unread->reason, "%s failed: %s (%s)%s%.*s", function,
               runtime.cudaGetErrorString(error), runtime.cudaGetErrorName(error),
               why.len ? "; " : "", STR_ARG(why));
    size_t available = 0, total = 0;
    if (error == cudaErrorMemoryAllocation && !strstr(function, "Host") &&
        runtime.cudaMemGetInfo(&available, &total) == cudaSuccess)
        buf_printf(&unread->reason, "; %zu of the device's %zu MiB are free", available >> 20,
                   total >> 20);
}

void launch_give_reason(const char *function, cudaError_t error, Buf *why) {
    buf_free(&launches.unread.latest.reason);
    launches.explained = function;
    launches.explained_error = error;
    if (why->len) describe_failure(&launches.unread.latest, function, error, buf_str(why));
    buf_free(why);
}

void launch_refuse(const char *reason) {
    if (!launches.unread.failure.reason.len) buf_puts(&launches.unread.failure.reason, reason);
}

void launch_warn(const char *text) {
    UnreadErrors *unread = &launches.unread;
    if (unread->warning.reason.len) return;
    unread->warning.frames = guard_frames();
    buf_puts(&unread->warning.reason, text);
    unread->warning_lasts = true;
}

// The C++ overloads of the allocators call one another.
static bool is_explained(const char *function, cudaError_t error) {
    return launches.unread.latest.reason.len && launches.explained_error == error &&
           (strcmp(function, launches.explained) == 0 ||
            (allocates(function) && allocates(launches.explained)));
}

EXPORTED void cudacell_dropped(cudaError_t error, const char *function) {
    if (launches.last_told_first && strcmp(function, "cudaDeviceSynchronize") == 0)
        launches.unread.read_assertion = false;
    // A function of the user's, such as cudaCheck, has seen the error for itself.
    if (!worker_runtime_symbol(function)) return;
    if (error == cudaErrorNotReady) {
        // For a query it is an answer, and no failure.
        if (strcmp(function, "cudaEventElapsedTime") == 0)
            launch_warn("cudaEventElapsedTime failed: device not ready (cudaErrorNotReady); an "
                        "event has not happened yet, so the time was not set: call "
                        "cudaEventSynchronize on the later event first");
        return;
    }
    Unread *unread = allocates(function) ? &launches.unread.failure : &launches.unread.warning;
    if (unread->reason.len) return;
    if (is_explained(function, error)) {
        unread->frames = launches.unread.latest.frames;
        buf_add(&unread->reason, buf_str(&launches.unread.latest.reason));
    } else {
        bool lacks_time = error == cudaErrorInvalidResourceHandle &&
                          strcmp(function, "cudaEventElapsedTime") == 0;
        describe_failure(
            unread, function, error,
            str_from(
                lacks_time
                    ? "each event must be recorded first, and made without cudaEventDisableTiming"
                    : ""));
    }
}

// NULL where the library has no function for it.
static const char *status_name(int status, Str function) {
    const char *namer = str_starts(function, "cublas")     ? "cublasGetStatusName"
                        : str_starts(function, "cusparse") ? "cusparseGetErrorName"
                        : str_starts(function, "cudnn")    ? "cudnnGetErrorString"
                                                           : NULL;
    const char *(*name)(int) = namer ? (const char *(*)(int))dlsym(RTLD_DEFAULT, namer) : NULL;
    return name ? name(status) : NULL;
}

EXPORTED void cudacell_dropped_status(int status, const char *function) {
    // cublas_v2.h turns most names into others. A function of the user's has neither.
    char text[256];
    snprintf(text, sizeof text, "%s_v2", function);
    if (!dlsym(RTLD_DEFAULT, function) && !dlsym(RTLD_DEFAULT, text)) return;
    const char *name = status_name(status, str_from(function));
    if (name)
        snprintf(text, sizeof text, "%s failed: %s", function, name);
    else
        snprintf(text, sizeof text, "%s failed with status %d", function, status);
    launch_warn(text);
}
