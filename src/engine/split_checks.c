#include "engine/split_checks.h"

#include "emit/tokens.h"

static const Token *after_template_arguments(const Token *word) {
    return token_opens_template(word + 1) ? token_closer(word + 1) + 1 : word + 1;
}

// A use that is no call may declare a local pointer to a kernel.
static bool is_only_called(const Item *item, Str name) {
    for (const Token *at = item->tokens.begin; at < item->tokens.end; at++)
        if (str_equal(at->text, name) && !token_among(after_template_arguments(at), "( <<<"))
            return false;
    return true;
}

static bool names_plain_function(const JobCells *job, Str name) {
    const Items *items = notebook_find(job->notebook, SIDE_HOST, name);
    if (!items || map_get(&job->declared, name) || notebook_variable(job->notebook, name))
        return false;
    vec_each (item, items)
        if ((*item)->kind != ITEM_FUNCTION || item_is_kernel(*item)) return false;
    return true;
}

bool split_check_launches(const JobCells *job, Failure *failure) {
    vec_each (item, &job->code->sides[SIDE_HOST]->items) {
        for (const Token *at = (*item)->tokens.begin; at < (*item)->tokens.end; at++) {
            if (token_is_unqualified(at) && token_is(after_template_arguments(at), "<<<") &&
                names_plain_function(job, at->text) && is_only_called(*item, at->text))
                return token_fail(failure, at, "%.*s is not a kernel: mark it __global__",
                                  STR_ARG(at->text));
        }
    }
    return true;
}

static bool check_host_code(const Items *items, Str builtin, Failure *failure) {
    vec_each (each, items) {
        const Item *item = *each;
        const Token *use =
            item_has_device_code(item) ? NULL : tokens_find(item->tokens, builtin.data);
        if (use && item->kind == ITEM_FUNCTION)
            return token_fail(failure, use,
                              "%.*s is not a kernel: mark it __global__, or __device__, to use %s",
                              STR_ARG(item->declarator.name->text), builtin.data);
        if (use) return token_fail(failure, use, "only device code can use %s", builtin.data);
    }
    return true;
}

bool split_check_builtins(const JobBuild *built, Failure *failure) {
    const Plan *host = &built->plans[SIDE_HOST];
    vec_each (name, &built->object.undefined) {
        if (str_among(*name, "threadIdx blockIdx blockDim gridDim warpSize") &&
            !(check_host_code(&host->reach.items, *name, failure) &&
              check_host_code(&host->unit.run.steps, *name, failure)))
            return false;
    }
    return true;
}

const char *split_compare_layouts(JobBuild *built) {
    vec_each (entry, &built->plans[SIDE_HOST].unit.entries) {
        const Item *item = entry->item;
        Str symbol = arena_printf(&built->arena, ABI_LAYOUT "%lx", item->id);
        const PtxSymbol *on_device = map_get(&built->device_code.ptx.by_name, symbol);
        uint32_t on_host;
        if (on_device && object_constant(&built->object, symbol, &on_host, sizeof on_host) &&
            on_host != (on_device->contents.len ? strtoul(on_device->contents.data, NULL, 10) : 0))
            return arena_printf(&built->arena,
                                "%s'%.*s', which has another layout on the device than on the host",
                                item_is_kernel(item) ? "a parameter of " : "", STR_ARG(item->name))
                .data;
    }
    return NULL;
}
