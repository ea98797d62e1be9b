// An array is dense rows of texels in a device allocation whose address the program never sees.
#include "cpu/runtime/array.h"

#include "cpu/runtime/allocate.h"
#include "cpu/runtime/box.h"
#include "cpu/runtime/capture.h"
#include "cpu/runtime/device.h"
#include "cpu/runtime/registry.h"

#include <sys/param.h>

enum { CUBE_FACES = 6 };

static Registry arrays, mipmaps;

cudaError_t array_parse_format(struct cudaChannelFormatDesc format, Texture *texture) {
    if (format.f > cudaChannelFormatKindNone)
        return call_unsupported("normalised, planar and block-compressed channel formats");
    const int bits[] = {format.x, format.y, format.z, format.w};
    unsigned channels = format.w ? 4 : format.y ? 2 : 1;
    for (unsigned i = 0; i < countof(bits); i++)
        REQUIRE(bits[i] == (i < channels ? format.x : 0), cudaErrorInvalidChannelDescriptor);
    bool known_size = format.x == 16 || format.x == 32 ||
                      (format.x == 8 && format.f != cudaChannelFormatKindFloat);
    REQUIRE(known_size && format.f != cudaChannelFormatKindNone, cudaErrorInvalidChannelDescriptor);
    texture->kind = (TexelKind)format.f;
    texture->channels = channels;
    texture->channel_bytes = (unsigned)format.x / 8;
    return cudaSuccess;
}

cudaError_t array_check(cudaArray_const_t array) {
    REQUIRE(array && registry_get(&arrays, array), cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

cudaError_t array_check_mipmap(cudaMipmappedArray_const_t mipmap) {
    REQUIRE(mipmap && registry_get(&mipmaps, mipmap), cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

cudaError_t array_check_copy(cudaArray_const_t array, bool kind_allows) {
    REQUIRE(kind_allows, cudaErrorInvalidMemcpyDirection);
    return array_check(array);
}

cudaError_t array_region(const Array *array, struct cudaPos position, struct cudaExtent extent,
                         Box *box) {
    REQUIRE_VALUE(saturating_sum(position.x, extent.width) <= array->box.pitch &&
                  saturating_sum(position.y, extent.height) <= array->texels.height &&
                  saturating_sum(position.z, extent.depth) <= array->texels.depth);
    *box = box_offset(array->box, position);
    return cudaSuccess;
}

void array_forget_all(void) {
    for (void *item; (item = registry_take_any(&arrays)) || (item = registry_take_any(&mipmaps));)
        free(item);
}

static bool is_valid_shape(struct cudaExtent extent, unsigned flags) {
    struct cudaDeviceProp device = device_properties();
    bool layered = flags & cudaArrayLayered;
    if (flags & cudaArrayCubemap) {
        if (extent.width != extent.height || extent.depth % CUBE_FACES) return false;
        if (!layered && extent.depth != CUBE_FACES) return false;
    }
    if (!extent.width || (layered ? !extent.depth : extent.depth && !extent.height)) return false;
    const int *limit = flags & (cudaArrayLayered | cudaArrayCubemap) ? device.maxTexture2DLayered
                       : extent.depth                                ? device.maxTexture3D
                                                                     : device.maxTexture2D;
    return extent.width <= (size_t)limit[0] && extent.height <= (size_t)limit[1] &&
           (!extent.depth || extent.depth <= (size_t)limit[2]);
}

static cudaError_t create(const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
                          unsigned flags, Array **created) {
    unsigned known = cudaArrayLayered | cudaArraySurfaceLoadStore | cudaArrayCubemap |
                     cudaArrayTextureGather | cudaArrayColorAttachment;
    if (flags & (cudaArraySparse | cudaArrayDeferredMapping))
        return call_unsupported("sparse arrays and deferred mapping");
    REQUIRE_VALUE(created && format && !(flags & ~known));
    Texture texel;
    TRY(array_parse_format(*format, &texel));
    REQUIRE_VALUE(is_valid_shape(extent, flags));
    TRY(capture_forbid_unsafe_call());

    Array array = {.format = *format,
                   .given = extent,
                   .texels = {extent.width, MAX(extent.height, 1), MAX(extent.depth, 1)},
                   .flags = flags,
                   .texel_bytes = (size_t)texel.channels * texel.channel_bytes};
    array.box = box_make(NULL, extent.width * array.texel_bytes, array.texels.height);
    void *memory;
    TRY(allocate_memory(MEMORY_DEVICE, array.box.slice_pitch * array.texels.depth, 0, &memory));
    array.box.address = address_of(memory);
    *created = memcpy(alloc_zeroed(sizeof array), &array, sizeof array);
    registry_put(&arrays, *created, *created);
    return cudaSuccess;
}

static void destroy(Array *array) {
    registry_take(&arrays, array);
    memory_free(array->box.address);
    free(array);
}

// ---- The API: arrays

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind) {
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                              struct cudaExtent extent, unsigned flags) {
    ENTER();
    return create(format, extent, flags, array);
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                            size_t width, size_t height, unsigned flags) {
    TRACED();
    return cudaMalloc3DArray(array, format, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    ENTER();
    if (!array) return cudaSuccess;
    TRY(allocate_wait_until_unused());
    TRY(array_check(array));
    REQUIRE_VALUE(!array->is_level);
    destroy(array);
    return cudaSuccess;
}

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *format, struct cudaExtent *extent,
                             unsigned *flags, cudaArray_t array) {
    ENTER();
    TRY(array_check(array));
    if (format) *format = array->format;
    if (extent) *extent = array->given;
    if (flags) *flags = array->flags;
    return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *format, cudaArray_const_t array) {
    TRACED();
    REQUIRE_VALUE(format);
    return cudaArrayGetInfo(format, NULL, NULL, (cudaArray_t)array);
}

// ---- The API: mipmapped arrays

static void destroy_levels(const Mipmap *mipmap) {
    for (unsigned i = 0; i < mipmap->count; i++)
        destroy(mipmap->levels[i]);
}

// False when the last level is reached.
static bool halve(struct cudaExtent *extent, unsigned flags) {
    bool has_layers = flags & (cudaArrayLayered | cudaArrayCubemap);
    size_t *sides[] = {&extent->width, &extent->height, has_layers ? NULL : &extent->depth};
    bool changed = false;
    for (size_t i = 0; i < countof(sides); i++) {
        if (!sides[i] || *sides[i] <= 1) continue;
        *sides[i] /= 2;
        changed = true;
    }
    return changed;
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *handle,
                                     const struct cudaChannelFormatDesc *format,
                                     struct cudaExtent extent, unsigned levels, unsigned flags) {
    ENTER();
    REQUIRE_VALUE(handle);
    Mipmap mipmap = {0};
    do {
        cudaError_t error = create(format, extent, flags, &mipmap.levels[mipmap.count]);
        if (error) {
            destroy_levels(&mipmap);
            return error;
        }
        mipmap.levels[mipmap.count++]->is_level = true;
    } while (mipmap.count < levels && halve(&extent, flags));
    *handle = memcpy(alloc_zeroed(sizeof mipmap), &mipmap, sizeof mipmap);
    registry_put(&mipmaps, *handle, *handle);
    return cudaSuccess;
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t *array, cudaMipmappedArray_const_t mipmap,
                                       unsigned level) {
    ENTER();
    TRY(array_check_mipmap(mipmap));
    REQUIRE_VALUE(array && level < mipmap->count);
    *array = mipmap->levels[level];
    return cudaSuccess;
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
    ENTER();
    if (!mipmap) return cudaSuccess;
    TRY(allocate_wait_until_unused());
    TRY(array_check_mipmap(mipmap));
    destroy_levels(mipmap);
    free(registry_take(&mipmaps, mipmap));
    return cudaSuccess;
}
