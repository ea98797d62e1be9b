#include "engine/folding.h"

#include "compile/object.h"
#include "emit/emit.h"
#include "emit/headers.h"
#include "emit/probes.h"

#include <math.h>

static bool needs_folding(const Item *item) {
    const Token *value = item->declarator.initializer;
    if (item->kind != ITEM_CONSTANT || item->coexists || item->declarator.is_indirect ||
        item_specifies(item, SPECIFIES_TEMPLATE) || value != item->declarator.full_name.end)
        return false;
    for (const Token *at = value; at < item->tokens.end; at++)
        if (token_is(at + 1, "(") && headers_have_math_function(at->text)) return true;
    return false;
}

static void take_value(Unit *unit, const ObjectFile *object, const Item *constant) {
    long double value;
    Str symbol = arena_printf(unit->arena, ABI_CONSTANT "%lx", constant->id);
    if (!object_constant(object, symbol, &value, sizeof value) || !isfinite(value)) return;
    // Only an integer can have more digits than a double.
    Str literal = (double)value == value ? arena_printf(unit->arena, "%a", (double)value)
                                         : arena_printf(unit->arena, "%.0Lf", value);
    map_put(&unit->folded, constant->key, literal.data);
}

static bool ask(Plan *question, const Items *constants, Unit *unit, const BuildSettings *settings,
                Failure *failure) {
    Compiler *compiler = settings->compiler;
    Build build = {.input.labels = &compiler->labels};
    ObjectFile object = {0};
    plan_finish(question);
    emit_for_host(&question->unit, &compiler->tools, &build.input);
    vec_each (constant, constants)
        emit_value_probe(&question->unit, *constant, &build.input);
    bool ok = host_build_start(compiler, &build, settings->options, failure) &&
              host_build_finish(compiler, &build, settings->frontend, failure);
    // An error here is left for the real build to report.
    if (ok && build.output.succeeded && object_read(&object, build.output.binary))
        vec_each (constant, constants)
            take_value(unit, &object, *constant);
    object_free(&object);
    build_free(compiler, &build);
    return ok;
}

bool folding_apply(Plan *plan, const BuildSettings *settings, Failure *failure) {
    Items constants = {0};
    vec_each (item, &plan->reach.items)
        if (needs_folding(*item)) vec_push(&constants, *item);
    if (!constants.len) return true;
    Plan question;
    plan_begin(&question, plan->job, FORM_HOST, plan->reach.side);
    vec_each (constant, &constants)
        reach_add_item(&question.reach, *constant);
    bool ok = ask(&question, &constants, &plan->unit, settings, failure);
    plan_free(&question);
    vec_free(&constants);
    return ok;
}
