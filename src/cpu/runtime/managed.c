// Managed memory never moves here, so hints are only checked, and kept for programs that ask for
// them again. They are kept for a whole allocation, where a GPU keeps them for each page.
#include "cpu/runtime/managed.h"

#include "cpu/runtime/capture.h"
#include "cpu/runtime/registry.h"

typedef struct {
    bool read_mostly, accessed_by_device, accessed_by_host;
    struct cudaMemLocation preferred, prefetched;
} Hints;

static Registry hints_by_base;

void managed_forget(const void *base) {
    free(registry_take(&hints_by_base, base));
}

void managed_forget_all(void) {
    for (Hints *hints; (hints = registry_take_any(&hints_by_base));)
        free(hints);
}

static cudaError_t find_hints(const void *pointer, size_t size, Hints **hints) {
    Allocation found;
    REQUIRE_VALUE(memory_find(address_of(pointer), &found) && found.kind == MEMORY_MANAGED);
    REQUIRE_VALUE(size && size <= found.base + found.size - address_of(pointer));
    *hints = registry_get(&hints_by_base, pointer_to(found.base));
    if (!*hints) {
        *hints = alloc_zeroed(sizeof **hints);
        registry_put(&hints_by_base, pointer_to(found.base), *hints);
    }
    return cudaSuccess;
}

static cudaError_t check_location(struct cudaMemLocation location, cudaError_t no_such_device) {
    REQUIRE_VALUE(location.type >= cudaMemLocationTypeDevice &&
                  location.type <= cudaMemLocationTypeHostNumaCurrent);
    REQUIRE(location.type != cudaMemLocationTypeDevice || location.id == 0, no_such_device);
    return cudaSuccess;
}

static int device_id(struct cudaMemLocation location) {
    if (location.type == cudaMemLocationTypeInvalid) return cudaInvalidDeviceId;
    return location.type == cudaMemLocationTypeDevice ? 0 : cudaCpuDeviceId;
}

cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, struct cudaMemLocation location,
                                 unsigned flags, cudaStream_t handle) {
    ENTER();
    Stream *stream;
    Hints *hints;
    REQUIRE_VALUE(flags == 0);
    TRY(check_location(location, cudaErrorInvalidDevice));
    TRY(stream_use(handle, &stream));
    TRY(find_hints(pointer, size, &hints));
    hints->prefetched = location;
    return cudaSuccess;
}

cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation location) {
    ENTER();
    Hints *hints;
    TRY(find_hints(pointer, size, &hints));
    switch (advice) {
    case cudaMemAdviseSetReadMostly: hints->read_mostly = true; break;
    case cudaMemAdviseUnsetReadMostly: hints->read_mostly = false; break;
    case cudaMemAdviseUnsetPreferredLocation: hints->preferred = (struct cudaMemLocation){0}; break;
    case cudaMemAdviseSetPreferredLocation:
        TRY(check_location(location, cudaErrorInvalidValue));
        hints->preferred = location;
        break;
    case cudaMemAdviseSetAccessedBy:
    case cudaMemAdviseUnsetAccessedBy:
        TRY(check_location(location, cudaErrorInvalidValue));
        *(device_id(location) == 0 ? &hints->accessed_by_device : &hints->accessed_by_host) =
            advice == cudaMemAdviseSetAccessedBy;
        break;
    default: return call_fail(cudaErrorInvalidValue);
    }
    return cudaSuccess;
}

static void list_accessors(const Hints *hints, int *ids, size_t capacity) {
    size_t count = 0;
    if (hints->accessed_by_device) ids[count++] = 0;
    if (hints->accessed_by_host && count < capacity) ids[count++] = cudaCpuDeviceId;
    while (count < capacity)
        ids[count++] = cudaInvalidDeviceId;
}

cudaError_t cudaMemRangeGetAttribute(void *data, size_t data_size,
                                     enum cudaMemRangeAttribute attribute, const void *pointer,
                                     size_t size) {
    ENTER();
    Hints *hints;
    int *value = data;
    size_t count = data_size / sizeof(int);
    REQUIRE_VALUE(value && count && data_size % sizeof(int) == 0);
    REQUIRE_VALUE(count == 1 || attribute == cudaMemRangeAttributeAccessedBy);
    TRY(find_hints(pointer, size, &hints));
    switch (attribute) {
    case cudaMemRangeAttributeReadMostly: *value = hints->read_mostly; break;
    case cudaMemRangeAttributeAccessedBy: list_accessors(hints, value, count); break;
    case cudaMemRangeAttributePreferredLocation:
    case cudaMemRangeAttributePreferredLocationId: *value = device_id(hints->preferred); break;
    case cudaMemRangeAttributePreferredLocationType: *value = (int)hints->preferred.type; break;
    case cudaMemRangeAttributeLastPrefetchLocation:
    case cudaMemRangeAttributeLastPrefetchLocationId: *value = device_id(hints->prefetched); break;
    case cudaMemRangeAttributeLastPrefetchLocationType: *value = (int)hints->prefetched.type; break;
    default: return call_fail(cudaErrorInvalidValue);
    }
    return cudaSuccess;
}

cudaError_t cudaMemRangeGetAttributes(void **data, size_t *data_sizes,
                                      enum cudaMemRangeAttribute *attributes, size_t count,
                                      const void *pointer, size_t size) {
    TRACED();
    REQUIRE_VALUE(data && data_sizes && attributes);
    for (size_t i = 0; i < count; i++)
        TRY(cudaMemRangeGetAttribute(data[i], data_sizes[i], attributes[i], pointer, size));
    return cudaSuccess;
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t handle, void *pointer, size_t size,
                                     unsigned flags) {
    ENTER();
    Stream *stream;
    Hints *hints;
    TRY(stream_use(handle, &stream));
    REQUIRE_VALUE(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost ||
                  (flags == cudaMemAttachSingle && !stream_is_legacy(stream)));
    return find_hints(pointer, size ? size : 1, &hints);
}
