#include "engine/libraries.h"

#include <ctype.h>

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

// What cpu/runtime/driver.c has.
static const char executor_driver_functions[] =
    "cuInit cuDriverGetVersion cuDeviceGetCount cuDeviceGet cuDeviceGetName "
    "cuCtxGetDevice cuMemGetAddressRange_v2";

bool libraries_find(const ObjectFile *object, const BuildSettings *settings, Arena *arena,
                    StrList *paths, Failure *failure) {
    for (size_t i = 0; i < countof(gpu_libraries); i++) {
        const char *prefix = gpu_libraries[i].prefix, *file = gpu_libraries[i].file,
                   *title = gpu_libraries[i].title;
        Str used = {0};
        vec_each (symbol, &object->undefined)
            if (str_starts(*symbol, prefix) &&
                isupper((unsigned char)symbol->data[strlen(prefix)]) &&
                !str_among(*symbol, executor_driver_functions))
                used = *symbol;
        if (!used.len) continue;
        if (!settings->target.is_gpu && strcmp(prefix, "nvrtc") != 0)
            return failure_set(failure, FAILURE_UNSUPPORTED,
                               "%s needs a GPU: the CPU executor has no %s", title, used.data);
        const char *path = file ? toolchain_library(&settings->compiler->tools, file) : NULL;
        if (file && !path)
            return failure_set(failure, FAILURE_SETUP, "%s is not installed: there is no %s in %s",
                               title, file, settings->compiler->tools.cuda_home);
        if (path) list_push(arena, paths, str_from(path));
    }
    return true;
}
