// Only the compiler knows the size of a local array. So the copies get inline definitions, in the
// manner of _FORTIFY_SOURCE, which tell the worker when a buffer is too short. Where it is long
// enough, or its size is unknown, they compile to the plain call.
#pragma once

extern "C" void cudacell_short_buffer(bool is_source, const void *address, size_t room);

#if __has_builtin(__builtin_dynamic_object_size)
#define CUDACELL_ROOM(address) __builtin_dynamic_object_size(address, 0)
#else
#define CUDACELL_ROOM(address) __builtin_object_size(address, 0)
#endif

#define CUDACELL_FITS(is_source, address, bytes)                                                   \
    if (CUDACELL_ROOM(address) < (bytes))                                                          \
        cudacell_short_buffer(is_source, address, CUDACELL_ROOM(address));
#define CUDACELL_TO(bytes) CUDACELL_FITS(false, dst, bytes)
#define CUDACELL_FROM(bytes) CUDACELL_FITS(true, src, bytes)

// `name` may be a macro for the variant that uses each thread's own default stream.
#define CUDACELL_TEXT(name) #name
#define CUDACELL_COPY(name, parameters, arguments, checks)                                         \
    extern "C" cudaError_t cudacell_plain_##name parameters asm(CUDACELL_TEXT(name));              \
    extern "C" __attribute__((gnu_inline, always_inline)) inline cudaError_t name parameters {     \
        checks return cudacell_plain_##name arguments;                                             \
    }

// clang-format off
CUDACELL_COPY(cudaMemcpy, (void *dst, const void *src, size_t count, cudaMemcpyKind kind),
              (dst, src, count, kind), CUDACELL_TO(count) CUDACELL_FROM(count))
CUDACELL_COPY(cudaMemcpyAsync,
              (void *dst, const void *src, size_t count, cudaMemcpyKind kind, cudaStream_t stream),
              (dst, src, count, kind, stream), CUDACELL_TO(count) CUDACELL_FROM(count))
CUDACELL_COPY(cudaMemcpyToSymbol,
              (const void *symbol, const void *src, size_t count, size_t offset,
               cudaMemcpyKind kind),
              (symbol, src, count, offset, kind), CUDACELL_FROM(count))
CUDACELL_COPY(cudaMemcpyFromSymbol,
              (void *dst, const void *symbol, size_t count, size_t offset, cudaMemcpyKind kind),
              (dst, symbol, count, offset, kind), CUDACELL_TO(count))
CUDACELL_COPY(cudaMemcpy2D,
              (void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
               size_t height, cudaMemcpyKind kind),
              (dst, dpitch, src, spitch, width, height, kind),
              CUDACELL_TO(dpitch * height) CUDACELL_FROM(spitch * height))
// clang-format on
