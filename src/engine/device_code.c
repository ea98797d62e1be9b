// A kernel's version is a hash of all that it reaches, so an edit to any of that makes it missing
// from the worker again. A device variable's version covers its declaration and its type.
#include "engine/device_code.h"

#include "compile/ptx.h"
#include "emit/names.h"

typedef struct {
    uint64_t version;
    unsigned age; // of a variable; 0 for a kernel
} Known;

void loaded_device_code_list_variables(const LoadedDeviceCode *loaded, Buf *names) {
    for (size_t i = 0; i < loaded->versions.cap; i++) {
        const MapSlot *slot = &loaded->versions.slots[i];
        if (slot->value && ((const Known *)slot->value)->age)
            buf_printf(names, "%s%.*s (back at its initial value)", names->len ? ", " : "",
                       STR_ARG(slot->key));
    }
}

void loaded_device_code_free(LoadedDeviceCode *loaded) {
    map_free(&loaded->versions);
    arena_free(&loaded->arena);
}

static bool is_known(const DeviceCode *code, Str key, uint64_t version) {
    const Known *known = map_get(&code->loaded->versions, key);
    return known && known->version == version;
}

// Running its declaration again makes a new variable; including its header again does not.
static uint64_t variable_version(const DeviceCode *code, Item *variable) {
    Reach reach = {.notebook = code->job->notebook, .side = SIDE_DEVICE, .form = FORM_LAYOUT};
    reach_add_item(&reach, variable);
    const Cell *cell = notebook_cell(reach.notebook, variable->age);
    uint64_t version =
        reach_hash(&reach) +
        (cell && cell->span.source == variable->tokens.begin->source ? variable->age : 0);
    reach_free(&reach);
    return version;
}

static uint64_t kernel_version(const DeviceCode *code, Str expression) {
    Reach reach = {.notebook = code->job->notebook,
                   .side = SIDE_DEVICE,
                   .form = FORM_DEVICE,
                   .hidden = &code->job->declared};
    reach_add_text(&reach, expression);
    uint64_t version = reach_hash(&reach) + code->options_hash;
    vec_each (item, &reach.items) {
        if ((*item)->kind != ITEM_DIRECTIVE) version += item_form(*item, FORM_DEVICE)->lines;
        version += (*item)->flaw != NULL;
        if ((*item)->kind == ITEM_DEVICE_VARIABLE) version += variable_version(code, *item);
    }
    reach_free(&reach);
    return version;
}

static void add_kernel(DeviceCode *code, Str expression, Str spelled, const Stub *stub) {
    Buf name = {0};
    hide_generated_names(&name, spelled);
    uint64_t version = kernel_version(code, expression);
    vec_push(&code->kernels, (KernelUse){expression, arena_str(&code->arena, buf_str(&name)),
                                         version, !is_known(code, expression, version), stub});
    buf_free(&name);
}

// A kernel of that name, and how many functions have it.
static const Item *find_kernel(const DeviceCode *code, Str name, size_t *count) {
    const Items *items = notebook_find(code->job->notebook, SIDE_HOST, name);
    const Item *found = NULL;
    *count = 0;
    for (size_t i = 0; items && i < items->len; i++) {
        const Item *item = items->items[i];
        if (!item->declarator.body || item_specifies(item, SPECIFIES_SPECIALIZATION)) continue;
        ++*count;
        if (item_is_kernel(item)) found = item;
    }
    return found;
}

bool device_code_guess_kernels(DeviceCode *code, const Plan *host) {
    bool complete = true;
    vec_each (item, &host->reach.items) {
        size_t count = 0;
        if (!item_is_kernel(*item) || !(*item)->declarator.body) continue;
        find_kernel(code, (*item)->name, &count);
        complete &= count == 1 &&
                    !item_specifies(*item, SPECIFIES_TEMPLATE | SPECIFIES_SPECIALIZATION) &&
                    (*item)->declarator.full_name.begin == (*item)->declarator.name;
        add_kernel(code, names_qualified(&code->arena, *item, &host->unit), (*item)->name, NULL);
    }
    return complete;
}

static void add_stub(DeviceCode *code, const Stub *stub) {
    KernelSpelling kernel = names_read_stub(&code->arena, stub->symbol);
    size_t count = 0;
    const Item *item = find_kernel(code, kernel.last_word, &count);
    Str expression = !kernel.parameters.len && item
                         ? names_qualified(&code->arena, item, &code->plan.unit)
                     : count > 1 ? names_overload(&code->arena, &kernel)
                                 : kernel.name;
    add_kernel(code, expression, kernel.name, stub);
}

void device_code_list_kernels(DeviceCode *code, const ObjectFile *object) {
    code->kernels.len = 0;
    vec_each (stub, &object->stubs)
        add_stub(code, stub);
}

static bool is_new_variable(const DeviceCode *code, Item *item) {
    return item->kind == ITEM_DEVICE_VARIABLE && !item->is_forward &&
           !is_known(code, item->key, variable_version(code, item));
}

static bool in_constant_memory(const Item *variable) {
    return item_specifies(variable, SPECIFIES_CONSTANT_SPACE);
}

static bool is_read_only(const Item *variable) {
    return variable->declarator.is_indirect ? variable->declarator.is_const_pointer
                                            : item_specifies(variable, SPECIFIES_CONST);
}

void device_code_plan(DeviceCode *code, const Plan *host, bool kernels) {
    Plan *plan = &code->plan;
    plan_free(plan);
    plan_device(plan, code->job);
    if (kernels) plan_add_own_device_code(plan);
    vec_each (kernel, &code->kernels)
        if (kernel->is_missing) reach_add_text(&plan->reach, kernel->expression);
    vec_each (item, &host->reach.items) {
        const Items *twins = (*item)->kind == ITEM_DEVICE_VARIABLE
                                 ? notebook_find(code->job->notebook, SIDE_DEVICE, (*item)->name)
                                 : NULL;
        for (size_t i = 0; twins && i < twins->len; i++)
            if (is_new_variable(code, twins->items[i]))
                reach_add_item(&plan->reach, twins->items[i]);
    }
    code->is_needed = plan->reach.items.len > 0;
    if (!code->is_needed) return;
    plan_finish(plan);
    vec_each (entry, &plan->unit.entries) {
        Item *item = entry->item;
        if (item->kind == ITEM_DEVICE_VARIABLE && !is_new_variable(code, item) &&
            !in_constant_memory(item) && !is_read_only(item))
            entry->kind = ENTRY_REFERENCE;
    }
}

static bool has_name_expression(const UnitEntry *entry) {
    return entry->item->kind == ITEM_DEVICE_VARIABLE && entry->kind == ENTRY_DEFINITION &&
           !item_specifies(entry->item, SPECIFIES_MANAGED);
}

StrList device_code_names(DeviceCode *code) {
    StrList names = {0};
    vec_each (kernel, &code->kernels)
        if (kernel->is_missing) list_push(&code->arena, &names, kernel->expression);
    vec_each (entry, &code->plan.unit.entries)
        if (has_name_expression(entry))
            list_push(&code->arena, &names,
                      names_address(&code->arena, entry->item, &code->plan.unit));
    return names;
}

static void describe_variable(DeviceCode *code, const UnitEntry *entry, const Build *module,
                              RunRequest *request) {
    Item *item = entry->item;
    Str lowered =
        has_name_expression(entry)
            ? device_build_symbol(module, names_address(&code->arena, item, &code->plan.unit))
            : names_variable_symbol(&code->arena, item, &code->plan.unit);
    VariableLink link = {.id = item->id,
                         .name = item->name,
                         .lowered = lowered,
                         .space = in_constant_memory(item)                  ? SPACE_CONSTANT
                                  : item_specifies(item, SPECIFIES_MANAGED) ? SPACE_MANAGED
                                                                            : SPACE_DEVICE,
                         .size = ptx_variable_bytes(module->output.ptx, lowered),
                         .is_home = is_new_variable(code, item)};
    if (link.size && (link.is_home || !is_read_only(item)))
        list_push(&code->arena, &request->variables, link);
}

static bool check_twin(const KernelUse *kernel, const Build *module, Str lowered,
                       Failure *failure) {
    if (!lowered.len)
        return failure_set(failure, FAILURE_COMPILE,
                           "the kernel %s exists only in the host's view of the code",
                           kernel->name.data);
    size_t bytes = ptx_parameter_bytes(ptx_entry(module->output.ptx, lowered));
    return bytes == kernel->stub->parameter_bytes ||
           failure_set(
               failure, FAILURE_COMPILE,
               "the parameters of %s take %u bytes on the host and %zu on the device\nA type "
               "differs between the two: look for __CUDA_ARCH__ or long double in it.",
               kernel->name.data, kernel->stub->parameter_bytes, bytes);
}

bool device_code_describe(DeviceCode *code, const Build *module, RunRequest *request,
                          Failure *failure) {
    vec_each (kernel, &code->kernels) {
        const Stub *stub = kernel->stub;
        KernelLink link = {.key = kernel->expression,
                           .name = kernel->name,
                           .symbol = stub->symbol,
                           .address = stub->address,
                           .slot = stub->slot};
        if (kernel->is_missing && module) {
            link.lowered = device_build_symbol(module, kernel->expression);
            if (!check_twin(kernel, module, link.lowered, failure)) return false;
        }
        list_push(&code->arena, &request->kernels, link);
    }
    if (!module) return true;
    request->module = device_build_image(module);
    vec_each (entry, &code->plan.unit.entries)
        if (entry->item->kind == ITEM_DEVICE_VARIABLE)
            describe_variable(code, entry, module, request);
    return true;
}

static void record(LoadedDeviceCode *loaded, Str key, Known now) {
    Known *known = map_get(&loaded->versions, key);
    if (!known)
        map_put(&loaded->versions, arena_str(&loaded->arena, key),
                known = arena_alloc(&loaded->arena, sizeof *known));
    *known = now;
}

void device_code_record(const DeviceCode *code, LoadedDeviceCode *loaded, Buf *notes) {
    vec_each (kernel, &code->kernels)
        record(loaded, kernel->expression, (Known){kernel->version, 0});
    vec_each (entry, &code->plan.unit.entries) {
        Item *item = entry->item;
        if (!is_new_variable(code, item)) continue;
        const Known *old = map_get(&loaded->versions, item->key);
        if (old && old->age == item->age)
            buf_printf(notes,
                       "note: '%.*s' starts afresh, as its type or initial value has changed\n",
                       STR_ARG(item->name));
        record(loaded, item->key, (Known){variable_version(code, item), item->age});
    }
}

void device_code_free(DeviceCode *code) {
    plan_free(&code->plan);
    vec_free(&code->kernels);
    arena_free(&code->arena);
}
