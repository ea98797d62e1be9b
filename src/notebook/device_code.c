// A kernel's version is a hash of all that it reaches, so an edit to any of that makes it missing
// from the worker again. A device variable's version covers its declaration and its type.
#include "notebook/device_code.h"

#include "compile/diagnostics.h"
#include "compile/ptx.h"

typedef struct {
    uint64_t version;
    unsigned age; // of a variable; 0 for a kernel
} Known;

void registry_list_variables(const Registry *registry, Buf *names) {
    for (size_t i = 0; i < registry->versions.cap; i++) {
        const MapSlot *slot = &registry->versions.slots[i];
        if (slot->value && ((const Known *)slot->value)->age)
            buf_printf(names, "%s%.*s (back at its initial value)", names->len ? ", " : "",
                       STR_ARG(slot->key));
    }
}

void registry_free(Registry *registry) {
    map_free(&registry->versions);
    arena_free(&registry->arena);
}

static bool is_known(const DeviceCode *code, Str key, uint64_t version) {
    const Known *known = map_get(&code->registry->versions, key);
    return known && known->version == version;
}

// Running its declaration again makes a new variable; including its header again does not.
static uint64_t variable_version(const DeviceCode *code, Item *variable) {
    Reach reach = {.notebook = code->parts->notebook, .side = SIDE_DEVICE, .form = FORM_LAYOUT};
    reach_add_item(&reach, variable);
    const Cell *cell = notebook_cell(reach.notebook, variable->age);
    uint64_t version =
        reach_hash(&reach) +
        (cell && cell->span.source == variable->tokens.begin->source ? variable->age : 0);
    reach_free(&reach);
    return version;
}

static uint64_t kernel_version(const DeviceCode *code, Str expression) {
    Reach reach = {.notebook = code->parts->notebook,
                   .side = SIDE_DEVICE,
                   .form = FORM_DEVICE,
                   .hidden = &code->parts->declared};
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

static Str qualified_name(DeviceCode *code, const Item *item) {
    return arena_printf(&code->arena, "%s%.*s%.*s",
                        code->parts->notebook->is_program ? "" : NOTEBOOK_NAMESPACE "::",
                        STR_ARG(item_path(item)), STR_ARG(item->name));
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
    const Items *items = notebook_find(code->parts->notebook, SIDE_HOST, name);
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
        add_kernel(code, qualified_name(code, *item), (*item)->name, NULL);
    }
    return complete;
}

// The offset of the bracket that opens the group which ends the text.
static size_t group_start(Str text, char open, char close) {
    size_t at = text.len;
    for (int depth = 0; at > 0;) {
        at--;
        depth += (text.data[at] == close) - (text.data[at] == open);
        if (!depth) break;
    }
    return at;
}

// The demangler writes a function as a template argument "&(f(int))", which is not C++.
static Str plain_function_arguments(DeviceCode *code, Str name) {
    for (ptrdiff_t at; (at = str_find(name, "&(")) >= 0;) {
        size_t end = (size_t)at + 2;
        for (int depth = 1; end < name.len && depth; end++)
            depth += (name.data[end] == '(') - (name.data[end] == ')');
        Str function = str_slice(name, (size_t)at + 2, end - 1);
        function.len = group_start(function, '(', ')');
        if (str_ends(function, ">")) str_cut(&function, ' '); // a template's return type
        name = arena_printf(&code->arena, "%.*s%.*s%.*s", (int)at, name.data, STR_ARG(function),
                            STR_ARG(str_slice(name, end, name.len)));
    }
    return name;
}

static void add_stub(DeviceCode *code, const Stub *stub) {
    Buf demangled = {0};
    symbol_demangle(&demangled, stub->symbol);
    Str whole = arena_str(&code->arena, buf_str(&demangled));
    buf_free(&demangled);
    bool mangled = str_ends(whole, ")");
    Str name = mangled ? str_slice(whole, 0, group_start(whole, '(', ')')) : whole,
        parameters = str_slice(whole, name.len, whole.len);
    // In "void ns::f<int>", `start` is at ns, `last` at f and `end` at the <.
    size_t end = str_ends(name, ">") ? group_start(name, '<', '>') : name.len, start = end,
           last = end;
    while (start > 0 && name.data[start - 1] != ' ')
        start--;
    while (last > start && name.data[last - 1] != ':')
        last--;
    size_t count = 0;
    const Item *item = find_kernel(code, str_slice(name, last, end), &count);
    name = plain_function_arguments(code, str_slice(name, start, name.len));
    // A cast picks one of several overloads.
    Str expression = !mangled && item ? qualified_name(code, item)
                     : count > 1      ? arena_printf(&code->arena, "(void(*)%.*s)%.*s",
                                                     STR_ARG(parameters), STR_ARG(name))
                                      : name;
    add_kernel(code, arena_str(&code->arena, expression), name, stub);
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
    plan_device(plan, code->parts);
    if (kernels) plan_add_own_device_code(plan);
    vec_each (kernel, &code->kernels)
        if (kernel->is_missing) reach_add_text(&plan->reach, kernel->expression);
    vec_each (item, &host->reach.items) {
        const Items *twins = (*item)->kind == ITEM_DEVICE_VARIABLE
                                 ? notebook_find(code->parts->notebook, SIDE_DEVICE, (*item)->name)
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

// NVRTC gives no name for a reference or a managed variable, so these are mangled here.
static Str variable_symbol(DeviceCode *code, const Item *variable) {
    Str path = qualified_name(code, variable);
    bool has_c_linkage = false;
    for (const Scope *scope = variable->scope; scope; scope = scope->outer)
        has_c_linkage |= !scope->name.len;
    if (has_c_linkage || !str_contains(path, ":")) return variable->name;
    Str symbol = str_from("_ZN");
    for (; path.len; path = str_slice(path, 1, path.len)) {
        Str part = str_cut(&path, ':');
        symbol = arena_printf(&code->arena, "%s%zu%.*s", symbol.data, part.len, STR_ARG(part));
    }
    return arena_printf(&code->arena, "%sE", symbol.data);
}

static bool has_name_expression(const Entry *entry) {
    return entry->item->kind == ITEM_DEVICE_VARIABLE && entry->kind == ENTRY_DEFINITION &&
           !item_specifies(entry->item, SPECIFIES_MANAGED);
}

json_t *device_code_names(DeviceCode *code) {
    json_t *names = json_array();
    vec_each (kernel, &code->kernels)
        if (kernel->is_missing) json_array_append_new(names, json_text(kernel->expression));
    vec_each (entry, &code->plan.unit.entries) {
        if (has_name_expression(entry))
            json_array_append_new(names,
                                  json_text(arena_printf(&code->arena, "&%s",
                                                         qualified_name(code, entry->item).data)));
    }
    return names;
}

static json_t *describe_variable(DeviceCode *code, const Entry *entry, const Build *module) {
    Item *item = entry->item;
    Str asked = arena_printf(&code->arena, "&%s", qualified_name(code, item).data);
    Str lowered = has_name_expression(entry)
                      ? json_get_str(json_object_get(module->artifact.facts, "names"), asked.data)
                      : variable_symbol(code, item);
    size_t size = ptx_variable_bytes(build_ptx(module), lowered);
    bool home = is_new_variable(code, item);
    if (!size || (!home && is_read_only(item))) return NULL;
    const char *space = in_constant_memory(item)                  ? "constant"
                        : item_specifies(item, SPECIFIES_MANAGED) ? "managed"
                                                                  : "device";
    return json_pack("{so so so ss sI sb}", "id",
                     json_text(arena_printf(&code->arena, "%lx", item->id)), "name",
                     json_text(item->name), "lowered", json_text(lowered), "space", space, "size",
                     (json_int_t)size, "home", home);
}

bool device_code_describe(DeviceCode *code, const Build *module, json_t *request,
                          Failure *failure) {
    json_t *stubs = json_array(), *symbols = json_array();
    json_object_set_new(request, "stubs", stubs);
    json_object_set_new(request, "symbols", symbols);
    vec_each (kernel, &code->kernels) {
        const Stub *stub = kernel->stub;
        json_t *entry =
            json_pack("{so so so sI sI}", "key", json_text(kernel->expression), "name",
                      json_text(kernel->name), "symbol", json_text(stub->symbol), "address",
                      (json_int_t)stub->address, "slot", (json_int_t)stub->slot);
        json_array_append_new(stubs, entry);
        if (!kernel->is_missing || !module) continue;
        Str lowered =
            json_get_str(json_object_get(module->artifact.facts, "names"), kernel->expression.data);
        json_object_set_new(entry, "lowered", json_text(lowered));
        size_t bytes = ptx_parameter_bytes(ptx_entry(build_ptx(module), lowered));
        if (!lowered.len)
            return failure_set(failure, "CompileError",
                               "the kernel %s exists only in the host's view of the code",
                               kernel->name.data);
        if (bytes != stub->parameter_bytes)
            return failure_set(
                failure, "CompileError",
                "the parameters of %s take %u bytes on the host and %zu on the device\nA type "
                "differs between the two: look for __CUDA_ARCH__ or long double in it.",
                kernel->name.data, stub->parameter_bytes, bytes);
    }
    vec_each (entry, &code->plan.unit.entries) {
        json_t *symbol = module && entry->item->kind == ITEM_DEVICE_VARIABLE
                             ? describe_variable(code, entry, module)
                             : NULL;
        if (symbol) json_array_append_new(symbols, symbol);
    }
    return true;
}

static void record(Registry *registry, Str key, Known now) {
    Known *known = map_get(&registry->versions, key);
    if (!known)
        map_put(&registry->versions, arena_str(&registry->arena, key),
                known = arena_alloc(&registry->arena, sizeof *known));
    *known = now;
}

void device_code_record(const DeviceCode *code, Registry *registry, Buf *notes) {
    vec_each (kernel, &code->kernels)
        record(registry, kernel->expression, (Known){kernel->version, 0});
    vec_each (entry, &code->plan.unit.entries) {
        Item *item = entry->item;
        if (!is_new_variable(code, item)) continue;
        const Known *old = map_get(&registry->versions, item->key);
        if (old && old->age == item->age)
            buf_printf(notes,
                       "note: '%.*s' starts afresh, as its type or initial value has changed\n",
                       STR_ARG(item->name));
        record(registry, item->key, (Known){variable_version(code, item), item->age});
    }
}

void device_code_free(DeviceCode *code) {
    plan_free(&code->plan);
    vec_free(&code->kernels);
    arena_free(&code->arena);
}
