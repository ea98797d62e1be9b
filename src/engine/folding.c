#include "engine/folding.h"

#include "emit/headers.h"
#include "emit/probes.h"
#include "engine/question.h"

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

bool folding_apply(Plan *plan, const BuildSettings *settings, Failure *failure) {
    Items constants = {0};
    vec_each (item, &plan->reach.items)
        if (needs_folding(*item)) vec_push(&constants, *item);
    if (!constants.len) return true;
    Question question;
    question_begin(&question, plan->job, plan->reach.side, settings);
    vec_each (constant, &constants)
        reach_add_item(&question.plan.reach, *constant);
    question_emit(&question);
    vec_each (constant, &constants)
        emit_value_probe(&question.plan.unit, *constant, &question.build.input);
    bool ok = question_ask(&question, failure);
    vec_each (constant, &constants)
        take_value(&plan->unit, &question.answers, *constant);
    question_free(&question);
    vec_free(&constants);
    return ok;
}
