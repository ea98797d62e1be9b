#include "engine/registrations.h"

#include "emit/libraries.h"
#include "emit/tokens.h"

static uint64_t hash_code(const JobCells *job, Str function) {
    Reach reach = {.notebook = job->notebook, .form = FORM_WHOLE, .skips_unnamed = true};
    reach_add_definitions(&reach, function);
    uint64_t hash = reach_hash(&reach);
    reach_free(&reach);
    return hash;
}

// A function that is an argument, or a class with virtual functions that is made or is a template's
// argument.
static bool is_given(const Notebook *notebook, const Token *word) {
    const Items *named = notebook_find(notebook, SIDE_HOST, word->text);
    for (size_t i = 0; named && i < named->len; i++)
        if (named->items[i]->kind == ITEM_TYPE)
            return tokens_find(named->items[i]->tokens, "virtual override") &&
                   (token_is(word - 1, "new") || token_is(word + 1, ">"));
    const Token *after = token_opens_template(word + 1) ? token_closer(word + 1) + 1 : word + 1;
    return named && vec_last(named)->kind == ITEM_FUNCTION && !item_is_kernel(vec_last(named)) &&
           token_among(after, ", ) }");
}

// A class of the notebook's whose constructor calls a library, as for doctest's templates.
static bool is_registrar(const Plan *plan, const Token *word) {
    const Items *named = notebook_find(plan->job->notebook, SIDE_HOST, word->text);
    for (size_t i = 0; named && token_among(word + 1, "< (") && i < named->len; i++) {
        const Item *class_ = named->items[i];
        bool calls_library = false, gives = false;
        for (const Token *at = class_->tokens.begin;
             item_is_class(class_) && at < class_->tokens.end; at++) {
            if (at->kind != TOKEN_WORD) continue;
            calls_library |= libraries_have_namespace(&plan->unit, at->text);
            gives |= is_given(plan->job->notebook, at);
        }
        if (calls_library && gives) return true;
    }
    return false;
}

// What the initialiser gives, if it names a library's namespace too.
static const Token *find_given(const Plan *plan, const Item *item, const Token **space) {
    const Token *given = NULL;
    for (const Token *at = item->tokens.begin; at < item->tokens.end; at++) {
        if (at->kind != TOKEN_WORD) continue;
        if (!given && (is_given(plan->job->notebook, at) || is_registrar(plan, at))) given = at;
        if (!*space && libraries_have_namespace(&plan->unit, at->text)) *space = at;
    }
    return *space ? given : NULL;
}

static bool is_static(const Item *item) {
    return item->kind == ITEM_GLOBAL ||
           ((item->kind == ITEM_VARIABLE || item->kind == ITEM_CONSTANT) &&
            tokens_find(item->specifiers.specifiers, "static"));
}

static void add_if_registers(Registrations *list, const Plan *plan, const Item *item) {
    const Token *space = NULL, *given = is_static(item) ? find_given(plan, item, &space) : NULL;
    if (!given) return;
    const Cell *cell = notebook_cell(plan->job->notebook, item->age);
    vec_push(list,
             (Registration){str_copy(item->name), str_copy(given->text), str_copy(space->text),
                            alloc_string(cell->span.source->name), item->age, cell_item_mark(item),
                            .hash = hash_code(plan->job, given->text)});
}

void registrations_find(Registrations *added, const Plan *plan) {
    vec_each (renewal, &plan->job->renewals)
        add_if_registers(added, plan, renewal->declaration);
    vec_each (item, &plan->job->code->sides[SIDE_HOST]->items)
        add_if_registers(added, plan, *item);
}

static bool is_declared_again(const JobCells *job, Str name) {
    // A variable may be taken for a constant until it has been compiled.
    vec_each (item, &job->code->sides[SIDE_HOST]->items)
        if ((*item)->kind == ITEM_CONSTANT && !(*item)->scope && str_equal((*item)->name, name))
            return true;
    return map_get(&job->declared, name);
}

// Whether it is still that run of its declaration which counts.
static bool is_in_force(const Registration *registration, const JobCells *job) {
    const Notebook *notebook = job->notebook;
    Str name = str_from(registration->name);
    const Cell *cell = notebook_cell(notebook, registration->age);
    // A later stage of a cell finds what an earlier one has registered.
    if (cell != job->code && is_declared_again(job, name)) return false;
    if ((cell && cell->standing != STANDING_IN_FORCE) ||
        !notebook_find(notebook, SIDE_HOST, str_from(registration->function)))
        return false;
    const Items *items = notebook_find(notebook, SIDE_HOST, name);
    for (size_t i = 0; items && i < items->len; i++)
        if (items->items[i]->age == registration->age) return true;
    const NotebookVariable *variable = notebook_variable(notebook, name);
    return variable && variable->age == registration->age;
}

bool registrations_are_stale(const Registrations *list, const JobCells *job) {
    vec_each (registration, list)
        if (!registration->is_lost &&
            (!is_in_force(registration, job) ||
             hash_code(job, str_from(registration->function)) != registration->hash))
            return true;
    return false;
}

void registrations_list_lost(const Registrations *list, const JobCells *job, bool loses_all,
                             Strs *namespaces) {
    loses_all = loses_all || registrations_are_stale(list, job);
    vec_each (registration, list)
        if (loses_all || registration->is_lost) vec_push(namespaces, str_from(registration->space));
}

static bool is_missed(const Registration *registration, const JobCells *job, bool loses_all) {
    return (registration->is_lost || loses_all) && !registration->is_renewed &&
           is_in_force(registration, job);
}

// NULL if it reads or writes another variable, which may have changed since.
static Item *find_renewable(const Registration *registration, const JobCells *job) {
    const Cell *cell = notebook_cell(job->notebook, registration->age);
    if (!cell) return NULL;
    vec_each (each, &cell->sides[SIDE_HOST]->items) {
        Item *item = *each;
        if (cell_item_mark(item) != registration->mark) continue;
        for (const Token *at = item->declarator.full_name.end; at < item->tokens.end; at++)
            if (token_is_unqualified(at) && !str_equal(at->text, item->name) &&
                notebook_variable(job->notebook, at->text))
                return NULL;
        return item;
    }
    return NULL;
}

// A cell that only defines things cannot miss them, and more edits may follow it.
static bool may_call_library(const JobCells *job) {
    vec_each (item, &job->code->sides[SIDE_HOST]->items)
        if ((*item)->kind == ITEM_STATEMENT ||
            ((*item)->kind == ITEM_VARIABLE && !is_static(*item)))
            return true;
    return false;
}

// A block that declares a copy of the notebook's variable.
static Item *add_statement(JobCells *job, const Registration *registration, const Item *variable,
                           const CompilerQueries *compilers) {
    Buf text = {0};
    buf_puts(&text, "{ [[maybe_unused]] ");
    tokens_spell(&text, variable->tokens);
    buf_puts(&text, "; }");
    Failure ignored = {0};
    const Cell *cell = notebook_add_text(job->notebook, compilers, CELL_STATEMENT,
                                         registration->cell, buf_str(&text), &ignored);
    failure_clear(&ignored);
    buf_free(&text);
    return cell ? cell->sides[SIDE_HOST]->items.items[0] : NULL;
}

void registrations_plan_renewals(const Registrations *list, JobCells *job, bool loses_all,
                                 const CompilerQueries *compilers) {
    if (!list->len || job->repeated || job->is_sweep_point || !may_call_library(job)) return;
    loses_all = loses_all || registrations_are_stale(list, job);
    vec_each (registration, list) {
        Item *item =
            is_missed(registration, job, loses_all) ? find_renewable(registration, job) : NULL;
        Item *step = item && item->kind == ITEM_VARIABLE
                         ? add_statement(job, registration, item, compilers)
                         : NULL;
        if (step || (item && item->kind != ITEM_VARIABLE))
            vec_push(&job->renewals, (Renewal){item, step});
    }
}

void registrations_note_lost(const Registrations *list, const Plan *plan, bool loses_all,
                             Buf *notes) {
    static const char opening[] =
        "note: a library no longer has the functions that were registered in ";
    const JobCells *job = plan->job;
    unsigned last_age = 0;
    vec_each (registration, list) {
        if (registration->age == last_age || !is_missed(registration, job, loses_all)) continue;
        const Item *item = find_renewable(registration, job);
        if (item && (job_cells_renew(job, item) || !may_call_library(job))) continue;
        buf_printf(notes, "%s%s", last_age ? ", " : opening, registration->cell);
        last_age = registration->age;
    }
    if (last_age) buf_puts(notes, "; run that code again\n");
}

void registrations_record(Registrations *list, Registrations *added, bool loses_all) {
    vec_each (registration, list) {
        registration->is_lost |= loses_all;
        vec_each (later, added)
            registration->is_renewed |=
                later->age == registration->age && later->mark == registration->mark;
    }
    vec_each (registration, added)
        vec_push(list, *registration);
    added->len = 0;
}

void registrations_free(Registrations *list) {
    vec_each (registration, list) {
        free(registration->name);
        free(registration->function);
        free(registration->space);
        free(registration->cell);
    }
    vec_free(list);
}
