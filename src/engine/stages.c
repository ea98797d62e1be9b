#include "engine/stages.h"

#include "emit/lambdas.h"
#include "emit/tokens.h"
#include "notebook/running.h"

static bool is_step(const Item *item) {
    return item->kind == ITEM_VARIABLE || item->kind == ITEM_STATEMENT;
}

static void add_around_name(CodeRanges *code, Tokens declaration, const Declarator *declarator) {
    vec_push(code, (Tokens){declaration.begin, declarator->full_name.begin});
    vec_push(code, (Tokens){declarator->full_name.end, declaration.end});
}

// The types and initialisers of a variable, or of an item's statics.
static CodeRanges initializers_of(const Item *item) {
    CodeRanges code = {0};
    if (item->kind != ITEM_TYPE && item->declarator.name)
        add_around_name(&code, item->tokens, &item->declarator);
    if (item->kind != ITEM_TYPE || !specifiers_define_class(&item->specifiers)) return code;
    for (Tokens rest = token_inside(item->specifiers.class_body); rest.begin < rest.end;) {
        ClassMember member = class_member_parse(rest);
        unsigned specifies = member.specifiers.specifies;
        if (!member.is_function && member.declarator.name && (specifies & SPECIFIES_STATIC) &&
            (specifies & SPECIFIES_INLINE))
            add_around_name(&code, member.tokens, &member.declarator);
        rest.begin = member.tokens.end;
    }
    return code;
}

static void add_words(Reach *reach, Tokens code) {
    Strs words = {0};
    form_collect_uses(&words, code, NULL);
    vec_each (word, &words)
        reach_add_definitions(reach, *word);
    vec_free(&words);
}

static bool needs_any(const JobCells *job, const Item *item, const Strs *variables) {
    Reach reach = {.notebook = job->notebook, .form = FORM_HOST, .skips_unnamed = true};
    CodeRanges code = initializers_of(item);
    vec_each (part, &code)
        add_words(&reach, *part);
    if (item->is_member) add_words(&reach, item->declarator.full_name);
    reach_close(&reach);
    bool needs = false;
    vec_each (name, variables)
        needs |= !str_equal(*name, item->name) &&
                 (map_get(&reach.words, *name) ||
                  (code.len && map_get(&job->variables_of_libraries, *name)));
    vec_free(&code);
    reach_free(&reach);
    return needs;
}

// Whether initialising it may change something else, or read something that can change.
static bool has_effects(const JobCells *job, const Item *item) {
    CodeRanges code = initializers_of(item);
    bool has = false;
    vec_each (part, &code) {
        for (const Token *at = part->begin; at < part->end; at++) {
            if (at->kind != TOKEN_WORD || token_is(at, "sizeof")) continue;
            const Items *named = notebook_find(job->notebook, SIDE_HOST, at->text);
            const Item *meant = named ? vec_last(named) : NULL;
            has |= meant ? meant->kind != ITEM_CONSTANT && !item_is_enum(meant) &&
                               !item_specifies(meant, SPECIFIES_CONSTEXPR)
                         : token_is(at + 1, "(") || notebook_variable(job->notebook, at->text);
        }
    }
    vec_free(&code);
    return has;
}

static bool is_declared_ahead(const JobCells *job, const Item *item) {
    vec_each (other, &job->code->sides[SIDE_HOST]->items)
        if ((*other)->is_forward && str_equal((*other)->name, item->name)) return true;
    return item->is_member;
}

static bool may_use(const JobCells *job, const Item *user, const Item *item) {
    bool is_above = user->age == item->age && user->position < item->position;
    if (user == item || user->is_forward || (is_above && !is_declared_ahead(job, item)))
        return false;
    Str name = item->declarator.name ? item->declarator.name->text : item->name;
    size_t mentions = 0;
    for (const Token *at = user->tokens.begin; at < user->tokens.end; at++)
        mentions += str_equal(at->text, name);
    // Its class declares it.
    return mentions >
           (item->is_member && user->kind == ITEM_TYPE && str_equal(user->name, item->name));
}

// The item before which a static must be initialised: the first step that may use it, or itself.
static const Item *find_turn(const JobCells *job, const Item *item) {
    const Item *turn = item;
    Item **all = job->code->sides[SIDE_HOST]->items.items;
    for (size_t i = 0; turn == item && i < item->position; i++) {
        if (!is_step(all[i])) continue;
        Running running;
        running_find(&running, job->notebook, all[i]);
        if (may_use(job, all[i], item)) turn = all[i];
        vec_each (user, &running.reach.items)
            if (may_use(job, *user, item)) turn = all[i];
        running_free(&running);
    }
    return turn;
}

static Items stage_above(const JobCells *job, const Item *item) {
    size_t count = item->position > job->stage_begin ? item->position - job->stage_begin : 0;
    return (Items){job->code->sides[SIDE_HOST]->items.items + job->stage_begin, count, 0};
}

static bool needs_variables_of(const JobCells *job, const Item *item, Items above) {
    Strs variables = {0};
    vec_each (step, &above)
        for (size_t i = 0; (*step)->kind == ITEM_VARIABLE && i < (*step)->names.len; i++)
            vec_push(&variables, (*step)->names.items[i]);
    bool needs = variables.len && needs_any(job, item, &variables);
    vec_free(&variables);
    return needs;
}

// After a statement, the variables can only be those of main, which come after every static.
static bool follows_effects_of(const JobCells *job, const Item *item, Items above) {
    bool follows = false;
    vec_each (step, &above) {
        if ((*step)->kind == ITEM_STATEMENT) return false;
        follows = follows || ((*step)->kind == ITEM_VARIABLE && has_effects(job, *step));
    }
    return follows && has_effects(job, item);
}

static NextStage stage_for_static(const JobCells *job, const Item *item) {
    Items above = stage_above(job, item);
    if (!needs_variables_of(job, item, above) && !follows_effects_of(job, item, above))
        return (NextStage){0};
    const Item *turn = find_turn(job, item);
    above = stage_above(job, turn);
    if (needs_variables_of(job, item, above)) return (NextStage){turn, item};
    return (NextStage){follows_effects_of(job, item, above) ? turn : NULL, NULL};
}

// `steps` ends before the item that declares the name again.
static bool lambda_uses_own(Items steps, Str name) {
    bool is_declared = false;
    vec_each (each, &steps) {
        const Item *step = *each;
        if (!is_step(step)) continue;
        for (const Token *at = step->tokens.begin; is_declared && at < step->tokens.end; at++) {
            Tokens lambda = {at, lambda_skip(at, step->tokens.end)};
            if (tokens_have(lambda, name) && lambda_leaves_uncaptured(lambda, name)) return true;
        }
        vec_each (own, &step->names)
            is_declared |= str_equal(*own, name);
    }
    return false;
}

static NextStage stage_for_variable(const JobCells *job, const Item *item) {
    vec_each (name, &item->names)
        if (lambda_uses_own(stage_above(job, item), *name)) return (NextStage){item, item};
    return (NextStage){0};
}

NextStage stages_find_next(const JobCells *job) {
    NextStage next = {0};
    vec_each (each, &job->code->sides[SIDE_HOST]->items) {
        const Item *item = *each;
        if (job->repeated || !job_cells_stage_has(job, item)) continue;
        NextStage own = item->kind == ITEM_VARIABLE   ? stage_for_variable(job, item)
                        : item_runs_initializer(item) ? stage_for_static(job, item)
                                                      : (NextStage){0};
        if (own.first && (!next.first || own.first->position < next.first->position))
            next.first = own.first;
        if (!next.cause) next.cause = own.cause;
    }
    return next;
}

void stages_select(JobCells *job, const Item *first, const Item *next) {
    job->stage_begin = first ? first->position : 0;
    job->stage_end = next ? next->position : 0;
    job_cells_find_declared(job);
}

bool stages_defer(const JobCells *job, const Item *owner) {
    return job->stage_end && owner && owner->age == job->code->age &&
           owner->position >= job->stage_end && item_runs_initializer(owner) &&
           find_turn(job, owner)->position >= job->stage_end;
}
