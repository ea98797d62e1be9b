#include "engine/graphs.h"

static void remember(DeviceCode *code, Str kernel, LoadedDeviceCode *loaded) {
    uint64_t *version = map_get(&loaded->in_graphs, kernel);
    if (!version)
        map_put(&loaded->in_graphs, arena_str(&loaded->arena, kernel),
                version = arena_alloc(&loaded->arena, sizeof *version));
    *version = device_code_version(code, kernel);
}

void graphs_follow(DeviceCode *code, const Plan *host, LoadedDeviceCode *loaded, Buf *notes) {
    const Unit *unit = &host->unit;
    if (!unit->run.steps.len) return;
    bool takes_kernels =
        loaded->is_capturing || unit_mentions(unit, "BeginCapture EndCapture KernelNode");
    if (unit_mentions(unit, "BeginCapture EndCapture"))
        loaded->is_capturing = !unit_mentions(unit, "EndCapture");
    vec_each (item, &host->reach.items)
        if (takes_kernels && item_is_kernel(*item)) remember(code, (*item)->name, loaded);
    if (!unit_mentions(unit, "GraphLaunch")) return;
    for (size_t i = 0; i < loaded->in_graphs.cap; i++) {
        MapSlot *slot = &loaded->in_graphs.slots[i];
        const uint64_t *version = slot->value;
        if (!version || *version == device_code_version(code, slot->key)) continue;
        buf_printf(notes,
                   "note: the kernel '%1$s' has been edited, and a graph that was made before "
                   "still runs the older '%1$s'; make the graph again\n",
                   slot->key.data);
    }
}
