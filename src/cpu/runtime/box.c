// Sizes come straight from the program, so the arithmetic saturates: what overflows fits nowhere.
#include "cpu/runtime/box.h"

#include "cpu/runtime/allocate.h"

Box box_make(const void *pointer, size_t pitch, size_t height) {
    return (Box){address_of(pointer), pitch, saturating_product(pitch, height)};
}

static size_t offset_of(Box box, struct cudaPos position) {
    return saturating_sum(saturating_sum(position.x, saturating_product(position.y, box.pitch)),
                          saturating_product(position.z, box.slice_pitch));
}

Box box_offset(Box box, struct cudaPos bytes_rows_slices) {
    box.address = saturating_sum(box.address, offset_of(box, bytes_rows_slices));
    return box;
}

size_t box_row_offset(Box box, struct cudaExtent extent, size_t row) {
    return row % extent.height * box.pitch + row / extent.height * box.slice_pitch;
}

bool box_is_dense(Box box, struct cudaExtent extent) {
    return (extent.height == 1 || box.pitch == extent.width) &&
           (extent.depth == 1 || box.slice_pitch == extent.width * extent.height);
}

BoxPlace box_locate(Box box, struct cudaExtent extent, char **bytes) {
    size_t span =
        offset_of(box, (struct cudaPos){extent.width, extent.height - 1, extent.depth - 1});
    Allocation found;
    if (!memory_find(box.address, &found)) {
        if (bytes) *bytes = pointer_to(box.address);
        return !box.address || memory_is_device_address(box.address) ? BOX_INVALID : BOX_PAGEABLE;
    }
    size_t offset = box.address - found.base;
    if (span > found.size - offset) return BOX_INVALID;
    if (bytes) *bytes = found.bytes + offset;
    return memory_is_device_only(found.kind) ? BOX_DEVICE : BOX_SHARED;
}

cudaError_t box_report_invalid(Box box, const char *operation) {
    Buf report = {0};
    buf_printf(&report, "A queued %s does not lie within a live allocation. It starts ", operation);
    memory_describe(box.address, &report);
    buf_putc(&report, '.');
    return call_fail_with_report(cudaErrorIllegalAddress, buf_take(&report));
}
