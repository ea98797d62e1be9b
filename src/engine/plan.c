// A plan's roots are the job's own items. Statements become the steps of a function, in which each
// notebook variable that they use is bound to a reference; all else is reached by name.
#include "engine/plan.h"

#include "emit/headers.h"
#include "emit/variables.h"
#include "notebook/variables.h"

static const Items *own_items(const JobCells *job, Side side) {
    return &job->code->sides[side]->items;
}

// Functions see a notebook variable as an external symbol, which the worker points at its value.
static Item *make_variable_item(Plan *plan, Str name, Str binding, bool upcoming,
                                bool is_reference) {
    Arena *arena = &plan->reach.arena;
    Str text = emit_variable_symbol(arena, name, binding, upcoming, is_reference);
    Item *item = arena_alloc(arena, sizeof *item);
    *item = (Item){.kind = ITEM_GLOBAL,
                   .tokens = tokens_from_text(text, arena),
                   .name = name,
                   .position = (unsigned)plan->made.len,
                   .arena = arena};
    vec_push(&item->names, name);
    Form *form = &item->forms[plan->unit.form];
    *form = (Form){.ready = true, .tokens = item->tokens};
    form_collect_uses(&form->uses, item->tokens, NULL);
    vec_push(&plan->made, item);
    return item;
}

static Item *variable_item(Reach *reach, Str name) {
    Plan *plan = reach->context;
    Item *item = map_get(&plan->unit.variables_in_functions, name),
         *declaration = map_get(&plan->job->declared, name);
    const NotebookVariable *variable = notebook_variable(reach->notebook, name);
    if (item || (!variable && !declaration)) return item;
    bool usable =
        variable && !variable->is_recreated && variable_is_usable(reach->notebook, variable);
    if (declaration && !(usable && variable_has_type_of(reach->notebook, variable, declaration))) {
        Buf binding = {0};
        variable_write_upcoming(&binding, reach->notebook, own_items(plan->job, SIDE_HOST),
                                declaration->position, name, plan->unit.form);
        item = make_variable_item(plan, name, buf_str(&binding), true,
                                  token_among(declaration->declarator.name - 1, "& &&") &&
                                      declaration->names.len == 1);
        buf_free(&binding);
    } else if (usable) {
        item = make_variable_item(plan, name, variable->binding, false,
                                  str_ends(variable->type, "&") ||
                                      str_contains(variable->type, "(&)"));
    }
    map_put(&plan->unit.variables_in_functions, name, item);
    return item;
}

static void use_in_function(Plan *plan, Str word);

static void bind(Plan *plan, const NotebookVariable *variable) {
    if (map_get(&plan->bound, variable->name)) return;
    map_put(&plan->bound, variable->name, variable);
    if (!variable_is_usable(plan->reach.notebook, variable)) return;
    if (variable->is_recreated) {
        Strs words = {0};
        form_collect_uses(&words, tokens_from_text(variable->binding, &plan->reach.arena), NULL);
        vec_each (word, &words)
            use_in_function(plan, *word);
        vec_free(&words);
    }
    reach_add_text(&plan->reach, variable->binding);
    vec_push(&plan->unit.bindings, variable->binding);
}

static void use_in_function(Plan *plan, Str word) {
    const NotebookVariable *variable = notebook_variable(plan->reach.notebook, word);
    if (variable) bind(plan, variable);
    reach_add_definitions(&plan->reach, word);
}

// `declared` holds the names that earlier steps declared, and gets this one's.
static void add_step(Plan *plan, Routine *routine, Item *step, Map *declared) {
    vec_each (word, &item_form(step, plan->unit.form)->uses)
        if (!map_get(declared, *word)) use_in_function(plan, *word);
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

static void start(Plan *plan, const JobCells *job, FormKind form, Side side) {
    *plan = (Plan){.job = job};
    plan->unit = (Unit){
        .form = form, .is_program = job->kind == JOB_PROGRAM, .cell = job->code->span.source};
    plan->reach = (Reach){.notebook = job->notebook,
                          .side = side,
                          .form = form,
                          .hidden = &job->declared,
                          .context = plan};
}

static bool is_in_force(const Plan *plan, const Item *item) {
    return !item->names.len ||
           definitions_hold(&plan->job->notebook->definitions[plan->reach.side], item);
}

void plan_device(Plan *plan, const JobCells *job) {
    start(plan, job, FORM_DEVICE, SIDE_DEVICE);
}

void plan_add_own_device_code(Plan *plan) {
    vec_each (own, own_items(plan->job, SIDE_DEVICE)) {
        Item *item = *own;
        // A header's device functions are many, and are checked only when they are used.
        bool in_cell = item->tokens.begin->source == plan->unit.cell;
        if (item_has_device_code(item) && !item->is_forward &&
            (in_cell || item_is_kernel(item) || item->kind == ITEM_DEVICE_VARIABLE) &&
            is_in_force(plan, item))
            reach_add_item(&plan->reach, item);
    }
}

// The cell's own definitions are compiled, used or not, for their errors to show now.
static bool is_checked_on_host(const Item *item, const Reach *device) {
    if (item->kind == ITEM_FUNCTION)
        return !item_specifies(item, SPECIFIES_DEVICE) ||
               item_specifies(item, SPECIFIES_HOST | SPECIFIES_GLOBAL);
    if (item->kind != ITEM_TYPE && item->kind != ITEM_CONSTANT) return item->kind != ITEM_INCLUDE;
    return !map_get(&device->words, item->name) && !item_has_device_code(item) &&
           !tokens_find(item->tokens, "cub cg cooperative_groups wmma nvcuda");
}

void plan_host(Plan *plan, const JobCells *job, FormKind form, Side side) {
    Plan device;
    plan_device(&device, job);
    plan_add_own_device_code(&device);
    reach_close(&device.reach);

    start(plan, job, form, side);
    Unit *unit = &plan->unit;
    plan->reach.variable_item = variable_item;
    unit->run = (Routine){.keeps_variables = !job->repeated, .repeats = job->repeated};
    Map declared = {0};
    vec_each (own, own_items(job, side)) {
        Item *item = *own;
        bool is_root = item->kind == ITEM_INCLUDE
                           ? unit->is_program && (form == FORM_WHOLE ||
                                                  headers_are_for_host(item->tokens.begin->text))
                           : form == FORM_WHOLE || is_checked_on_host(item, &device.reach);
        if (!unit->is_program && (item->kind == ITEM_STATEMENT || item->kind == ITEM_VARIABLE))
            add_step(plan, &unit->run, item, &declared);
        else if (is_root && is_in_force(plan, item))
            reach_add_item(&plan->reach, item);
    }
    map_free(&declared);
    plan_free(&device);

    if (job->setup) add_part(plan, job->setup, &unit->setup);
    if (job->check) unit->check = item_form(add_part(plan, job->check, NULL), form)->tokens;
    vec_each (value, &job->values)
        vec_push(&unit->values, form_widened(add_part(plan, *value, NULL),
                                             &(Names){job->notebook, notebook_kind_of}));
    plan_finish(plan);
}

static void add_once(Strs *list, Str text) {
    vec_each (known, list)
        if (str_equal(*known, text)) return;
    vec_push(list, text);
}

// A using-directive may name a namespace of which nothing was reached.
static void declare_namespaces(Plan *plan, const Notebook *notebook) {
    vec_each (cell, &notebook->cells) {
        const Scope *previous = NULL;
        vec_each (item, &(*cell)->sides[plan->reach.side]->items) {
            if ((*item)->scope == previous) continue;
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

void plan_finish(Plan *plan) {
    Unit *unit = &plan->unit;
    const Notebook *notebook = plan->job->notebook;
    reach_close(&plan->reach);
    reach_order(&plan->reach, unit);
    unit->words = plan->reach.words;
    unit->includes = notebook_includes(notebook, plan->reach.side);
    for (const Notebook *source = notebook; source; source = source->imports)
        declare_namespaces(plan, source);
    vec_each (entry, &unit->entries) {
        const Item *item = entry->item;
        bool may_overload = !unit->is_program && item->kind == ITEM_FUNCTION &&
                            !item_is_kernel(item) && !item_path(item).len && !item->is_member;
        if (may_overload && headers_declare_function(item->name, unit->form) &&
            !map_get(&notebook->hiding_functions, item->name))
            add_once(&unit->overloads, item->name);
    }
}

void plan_free(Plan *plan) {
    plan->unit.words = (Map){0}; // the reach owns them
    unit_free(&plan->unit);
    items_free(&plan->made);
    map_free(&plan->bound);
    reach_free(&plan->reach);
    *plan = (Plan){0};
}

const char *plan_needs_nvcc(const Plan *plan) {
    const char *reason = headers_need_nvcc(&plan->unit);
    const Items *lists[] = {&plan->reach.items, &plan->unit.run.steps, &plan->unit.setup.steps};
    for (size_t i = 0; i < countof(lists); i++)
        vec_each (item, lists[i])
            if (!reason) reason = item_needs_nvcc(*item);
    vec_each (binding, &plan->unit.bindings)
        if (!reason && str_contains(*binding, "__device__")) reason = "an extended lambda";
    return reason;
}

bool plan_check_flaws(const Plan *plan, Failure *failure) {
    vec_each (item, &plan->reach.items) {
        if ((*item)->flaw && (*item)->names.len && !(*item)->is_nameless)
            return failure_set(failure, FAILURE_COMPILE, "'%.*s' cannot be rebuilt: %s",
                               STR_ARG((*item)->name), (*item)->flaw);
    }
    return true;
}
