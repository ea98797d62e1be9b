// A plan's roots are the job's own items. Statements become the steps of a function, which is given
// each notebook variable that they use; all else is reached by name.
#include "engine/plan.h"

#include "emit/headers.h"
#include "emit/layout_attributes.h"
#include "emit/tokens.h"
#include "emit/variables.h"
#include "engine/plan_releases.h"
#include "engine/plan_variables.h"
#include "notebook/globals.h"

static const Items *own_items(const JobCells *job, Side side) {
    return &job->code->sides[side]->items;
}

static bool is_built(const JobCells *job, const Item *own) {
    return job_cells_stage_has(job, own) && !(job->builds_only_used && own->kind == ITEM_FUNCTION);
}

// `declared` holds the names that earlier steps declared, and gets this one's.
static void add_step(Plan *plan, Routine *routine, Item *step, Map *declared) {
    const Form *form = item_form(step, plan->unit.form);
    vec_each (word, &form->uses) {
        bool is_itself = step->kind == ITEM_VARIABLE && str_equal(*word, step->name) &&
                         !variable_reads_older(step, *word);
        bool is_local = is_itself || map_get(declared, *word);
        if (!is_local) plan_bind_variable(plan, *word);
        reach_add_definitions_beside(&plan->reach, *word, is_local);
    }
    for (const Token *at = form->tokens.begin; at < form->tokens.end; at++) {
        Item *global =
            token_is_global_name(at) ? plan_global_variable(&plan->reach, at->text) : NULL;
        if (global) reach_add_item(&plan->reach, global);
    }
    plan_lambda_variables(plan, step, declared);
    vec_each (name, &step->names)
        map_put(declared, *name, step);
    if (routine) vec_push(&routine->steps, step);
}

static Item *add_part(Plan *plan, const Cell *cell, Routine *routine) {
    Item *statement = cell->sides[plan->reach.side]->items.items[0];
    Map none = {0};
    add_step(plan, routine, statement, &none);
    return statement;
}

static bool declares_data(const Item *declaration) {
    Tokens telling = declaration->tokens;
    // A built-in type cannot be called, whatever its value is made from.
    if (!declaration->specifiers.type_name && declaration->declarator.initializer)
        telling.end = declaration->declarator.initializer;
    return !tokens_find(telling, "auto function (");
}

// Those that the notebook has learnt to be a header's too, and still declares.
static void find_own_names(Plan *plan, const Notebook *notebook) {
    static const OwnName data = OWN_DATA, other = OWN_OTHER;
    for (size_t i = 0; i < notebook->own_names.cap; i++) {
        Str name = notebook->own_names.slots[i].key;
        if (!notebook->own_names.slots[i].value ||
            map_get(&plan->job->variables_of_libraries, name))
            continue;
        const Item *declaration = map_get(&plan->job->declared, name);
        const NotebookVariable *variable = notebook_variable(plan->job->notebook, name);
        const Items *items = notebook_find(plan->job->notebook, SIDE_HOST, name);
        bool is_data = declaration ? declares_data(declaration)
                                   : variable && !str_contains_any(variable->type, "( lambda");
        if (declaration || variable || (items && vec_last(items)->is_lasting))
            map_put(&plan->unit.own_names, name, is_data ? &data : &other);
    }
}

void plan_begin(Plan *plan, const JobCells *job, FormKind form, Side side) {
    *plan = (Plan){.job = job};
    plan->unit = (Unit){.form = form,
                        .is_program = job->kind == JOB_PROGRAM,
                        .keeps_names = job->keeps_names,
                        .shows_later_overloads = job->shows_later_overloads,
                        .arena = &plan->reach.arena};
    if (job->code) {
        plan->unit.cell = job->code->span.source;
        plan->unit.age = job->code->age;
    }
    plan->reach = (Reach){.notebook = job->notebook,
                          .side = side,
                          .form = form,
                          .hidden = &job->declared,
                          .context = plan};
    for (const Notebook *notebook = job->notebook; notebook; notebook = notebook->imports)
        find_own_names(plan, notebook);
}

static bool is_in_force(const Plan *plan, const Item *item) {
    return !item->names.len ||
           definitions_hold(&plan->job->notebook->definitions[plan->reach.side], item);
}

void plan_device(Plan *plan, const JobCells *job) {
    plan_begin(plan, job, FORM_DEVICE, SIDE_DEVICE);
}

void plan_add_own_device_code(Plan *plan) {
    vec_each (own, own_items(plan->job, SIDE_DEVICE)) {
        Item *item = *own;
        if (!is_built(plan->job, item)) continue;
        // A header's device functions are many, and are checked only when they are used.
        bool in_cell = item->tokens.begin->source == plan->unit.cell;
        if (item_has_device_code(item) && !item->is_forward &&
            (in_cell || item_is_kernel(item) || item->kind == ITEM_DEVICE_VARIABLE) &&
            is_in_force(plan, item))
            reach_add_item(&plan->reach, item);
    }
}

bool plan_names_device_library(const Plan *plan, const Item *item) {
    if (tokens_find(item->tokens, DEVICE_NAMESPACES)) return true;
    Reach reach = {.notebook = plan->job->notebook, .form = FORM_LAYOUT, .skips_unnamed = true};
    vec_each (word, &item_form((Item *)item, FORM_LAYOUT)->uses)
        reach_add_definitions(&reach, *word);
    reach_close(&reach);
    bool names = false;
    vec_each (other, &reach.items)
        names |= (*other)->kind == ITEM_TYPE && !(*other)->specifiers.class_body &&
                 tokens_find((*other)->tokens, DEVICE_NAMESPACES);
    reach_free(&reach);
    return names;
}

// The cell's own definitions are compiled, used or not, for their errors to show now.
static bool is_checked_on_host(const Item *item, const Plan *device) {
    if (item->kind == ITEM_FUNCTION)
        return !item_specifies(item, SPECIFIES_DEVICE) ||
               item_specifies(item, SPECIFIES_HOST | SPECIFIES_GLOBAL);
    if (item->kind != ITEM_TYPE && item->kind != ITEM_CONSTANT) return item->kind != ITEM_INCLUDE;
    return !map_get(&device->reach.words, item->name) && !item_has_device_code(item) &&
           !plan_names_device_library(device, item);
}

// `extern int n;` has nothing to add to the notebook's own n.
static bool announces_variable(const JobCells *job, const Item *item) {
    return item->kind == ITEM_GLOBAL && item->is_forward && !item_path(item).len &&
           (map_get(&job->declared, item->name) || notebook_variable(job->notebook, item->name));
}

static void find_globals(const JobCells *job, Map *globals) {
    vec_each (own, own_items(job, SIDE_HOST))
        if ((*own)->kind == ITEM_STATEMENT || (*own)->kind == ITEM_VARIABLE)
            globals_find(job->notebook, (*own)->tokens, &job->declared, globals);
    const Map *shared = &job->variables_of_libraries;
    for (size_t i = 0; i < shared->cap; i++)
        if (shared->slots[i].value) map_put(globals, shared->slots[i].key, globals);
}

void plan_host(Plan *plan, const JobCells *job, FormKind form, Side side, StrList also) {
    Plan device;
    plan_device(&device, job);
    plan_add_own_device_code(&device);
    reach_close(&device.reach);

    plan_begin(plan, job, form, side);
    Unit *unit = &plan->unit;
    plan->reach.variable_item = plan_global_variable;
    unit->run = (Routine){.keeps_variables = !job->repeated, .repeats = job->repeated};
    if (!unit->is_program) find_globals(job, &unit->run.globals);
    Map declared = {0};
    vec_each (renewal, &job->renewals) {
        if (renewal->step)
            add_step(plan, &unit->run, renewal->step, &declared);
        else
            reach_add_item(&plan->reach, renewal->declaration);
    }
    vec_each (own, own_items(job, side)) {
        Item *item = *own;
        if (!is_built(job, item)) continue;
        bool is_root = item->kind == ITEM_INCLUDE
                           ? unit->is_program && (form == FORM_WHOLE ||
                                                  headers_are_for_host(item->tokens.begin->text))
                           : form == FORM_WHOLE || is_checked_on_host(item, &device);
        if (!unit->is_program && (item->kind == ITEM_STATEMENT || item->kind == ITEM_VARIABLE))
            add_step(plan, &unit->run, item, &declared);
        else if (is_root && is_in_force(plan, item) && !announces_variable(job, item))
            reach_add_item(&plan->reach, item);
    }
    map_free(&declared);
    plan_free(&device);

    const Map *named = &job->named_by_libraries;
    for (size_t i = 0; i < named->cap; i++)
        if (named->slots[i].value) reach_add_definitions(&plan->reach, named->slots[i].key);
    unit->named_by_libraries = named;
    plan_variables_of_libraries(plan);
    vec_each (text, &also)
        reach_add_text(&plan->reach, *text);
    if (job->setup) add_part(plan, job->setup, &unit->setup);
    if (job->check) unit->check = item_form(add_part(plan, job->check, NULL), form)->tokens;
    vec_each (value, &job->values)
        vec_push(&unit->values, form_widened(add_part(plan, *value, NULL),
                                             &(Names){job->notebook, notebook_kind_of}));
    plan_finish(plan);
    plan_shared_steps(plan);
    plan_releases(plan);
}

static void add_once(Strs *list, Str text) {
    vec_each (known, list)
        if (str_equal(*known, text)) return;
    vec_push(list, text);
}

// A using-directive may name a namespace of which nothing was reached.
static void declare_namespaces(Plan *plan, const Notebook *notebook) {
    vec_each (cell, &notebook->watched) {
        const Scope *previous = NULL;
        vec_each (item, &(*cell)->sides[plan->reach.side]->items) {
            if ((*item)->scope == previous ||
                !definitions_hold(&notebook->definitions[plan->reach.side], *item))
                continue;
            bool named = false;
            for (const Scope *scope = previous = (*item)->scope; scope; scope = scope->outer)
                named = !str_among(scope->name, "std thrust cub cuda") &&
                        (named || map_get(&plan->reach.words, scope->name));
            if (named)
                add_once(&plan->unit.namespaces,
                         unit_empty_namespace(previous, &plan->reach.arena));
        }
    }
}

static void find_undefined(Plan *plan) {
    const MacroTable *macros = &plan->job->notebook->macros[plan->reach.side];
    vec_each (name, &macros->undefined) {
        const Macro *macro = macros_latest(macros, *name, NULL);
        if (macro && macro->is_undefinition && map_get(&plan->reach.words, *name))
            vec_push(&plan->unit.undefined, *name);
    }
}

void plan_finish(Plan *plan) {
    Unit *unit = &plan->unit;
    const Notebook *notebook = plan->job->notebook;
    reach_close(&plan->reach);
    reach_order(&plan->reach, unit);
    unit->words = plan->reach.words;
    find_undefined(plan);
    unit->includes = notebook_includes(notebook, plan->reach.side);
    for (const Notebook *source = notebook; source; source = source->imports)
        declare_namespaces(plan, source);
}

void plan_free(Plan *plan) {
    plan->unit.words = (Map){0}; // the reach owns them
    unit_free(&plan->unit);
    items_free(&plan->made);
    map_free(&plan->bound);
    map_free(&plan->views);
    reach_free(&plan->reach);
    *plan = (Plan){0};
}

static void add_host_function(Map *names, const Specifiers *specifiers, const Token *name) {
    if (name &&
        !(specifiers->specifies & (SPECIFIES_DEVICE | SPECIFIES_GLOBAL | SPECIFIES_CONSTEXPR)))
        map_put(names, name->text, name);
}

static Map find_host_functions(const Plan *plan) {
    Map names = {0};
    vec_each (each, &plan->reach.items) {
        const Item *item = *each;
        if (item->kind == ITEM_FUNCTION)
            add_host_function(&names, &item->specifiers, item->declarator.name);
        if (item->kind != ITEM_TYPE || !specifiers_define_class(&item->specifiers)) continue;
        for (Tokens rest = token_inside(item->specifiers.class_body); rest.begin < rest.end;) {
            ClassMember member = class_member_parse(rest);
            rest.begin = member.tokens.end;
            if (member.is_function)
                add_host_function(&names, &member.specifiers, member.declarator.name);
        }
    }
    return names;
}

// NVRTC is shown no host function, so a trait such as has_size<T> would be false without an error.
static bool detects_host_function(const Plan *plan) {
    Map names = {0};
    bool detects = false, has_names = false;
    vec_each (item, &plan->reach.items) {
        if (!item_specifies(*item, SPECIFIES_TEMPLATE)) continue;
        Tokens code = item_form(*item, FORM_DEVICE)->tokens;
        for (const Token *at = code.begin;
             (at = tokens_find((Tokens){at, code.end}, "decltype requires")); at++) {
            if (!has_names) names = find_host_functions(plan);
            has_names = true;
            const Token *end = tokens_closer(at + 1, code.end);
            if (token_is(at, "requires") && token_is(end + 1, "{"))
                end = tokens_closer(end + 1, code.end);
            for (const Token *word = at + 1; word < end; word++)
                detects |= (token_is(word + 1, "(") || token_is(word - 1, "::")) &&
                           map_get(&names, word->text);
        }
    }
    map_free(&names);
    return detects;
}

const char *plan_needs_nvcc(const Plan *plan) {
    const char *reason = plan->unit.has_nvcc_headers ? NULL : headers_need_nvcc(&plan->unit);
    const Items *lists[] = {&plan->reach.items, &plan->unit.run.steps, &plan->unit.setup.steps};
    for (size_t i = 0; i < countof(lists); i++)
        vec_each (item, lists[i])
            if (!reason) reason = item_needs_nvcc(*item);
    // Layouts are compared only for the classes that the host's code has too.
    vec_each (item, &plan->reach.items)
        if (!reason && plan->unit.form == FORM_DEVICE)
            reason = layout_attributes_find_ignored(item_form(*item, FORM_DEVICE)->tokens);
    if (!reason && plan->unit.form == FORM_DEVICE && detects_host_function(plan))
        reason = "a template that looks for a host function";
    return !reason && plan->unit.made_anew.len ? "an extended lambda" : reason;
}

bool plan_check_flaws(const Plan *plan, Failure *failure) {
    vec_each (item, &plan->reach.items) {
        if ((*item)->flaw && (*item)->names.len && !(*item)->is_nameless)
            return failure_set(failure, FAILURE_COMPILE, "'%.*s' cannot be rebuilt: %s",
                               STR_ARG((*item)->name), (*item)->flaw);
    }
    return true;
}
