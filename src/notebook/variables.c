// A later cell declares a variable with the compiler's own spelling of its type. A lambda's type
// has no spelling, so for that the declaration is repeated in code that never runs.
#include "notebook/variables.h"

#include "emit/variables.h"
#include "notebook/reach.h"

static bool declares(const Item *item, Str name) {
    if (item->kind != ITEM_VARIABLE) return false;
    vec_each (own, &item->names)
        if (str_equal(*own, name)) return true;
    return false;
}

// The last of the steps before `end` that declares the name; `end` if none does.
static size_t find_declaration(const Items *steps, size_t end, Str name) {
    for (size_t i = end; i > 0; i--)
        if (declares(steps->items[i - 1], name)) return i - 1;
    return end;
}

static uint64_t shape_of(const Notebook *notebook, Str type, Item *declaration) {
    Reach reach = {.notebook = notebook, .form = FORM_LAYOUT};
    Buf written = {0};
    const Token *end = declaration->declarator.initializer ? declaration->declarator.initializer
                                                           : declaration->declarator.tokens.end;
    for (const Token *at = declaration->tokens.begin; at < end; at++)
        if (at != declaration->declarator.name) buf_printf(&written, "%.*s ", STR_ARG(at->text));
    reach_add_text(&reach, type);
    if (!item_specifies(declaration, SPECIFIES_AUTO)) reach_add_text(&reach, buf_str(&written));
    uint64_t shape = str_hash(buf_str(&written), reach_hash(&reach));
    buf_free(&written);
    reach_free(&reach);
    return shape;
}

bool variable_has_type_of(const Notebook *notebook, const NotebookVariable *variable,
                          Item *declaration) {
    return !item_type_is_deduced(declaration) &&
           variable->shape == shape_of(notebook, variable->type, declaration);
}

bool variable_is_usable(const Notebook *notebook, const NotebookVariable *variable) {
    const Cell *cell =
        variable->state == VARIABLE_LIVE ? notebook_cell(notebook, variable->age) : NULL;
    const Items *items = cell ? &cell->sides[SIDE_HOST]->items : NULL;
    if (!items || variable->position >= items->len) return false;
    // Conditional text may have moved it.
    size_t position = declares(items->items[variable->position], variable->name)
                          ? variable->position
                          : find_declaration(items, items->len, variable->name);
    return position < items->len &&
           variable->shape == shape_of(notebook, variable->type, items->items[position]);
}

static bool was_made_by(const NotebookVariable *variable, const Item *declaration) {
    return variable && variable->age == declaration->age &&
           variable->position == declaration->position;
}

static void write_inputs(Buf *out, const Notebook *notebook, const Items *steps, size_t position,
                         FormKind form) {
    vec_each (word, &item_form(steps->items[position], form)->uses) {
        size_t earlier = find_declaration(steps, position, *word);
        const NotebookVariable *variable = notebook_variable(notebook, *word);
        if (earlier < position && !was_made_by(variable, steps->items[earlier]))
            variable_write_upcoming(out, notebook, steps, earlier, *word, form);
        else if (variable && variable->state == VARIABLE_LIVE)
            buf_add(out, variable->binding);
    }
}

void variable_write_upcoming(Buf *out, const Notebook *notebook, const Items *steps,
                             size_t position, Str name, FormKind form) {
    Item *declaration = steps->items[position];
    Buf inputs = {0};
    if (item_type_is_deduced(declaration) || tokens_find(declaration->tokens, "decltype sizeof"))
        write_inputs(&inputs, notebook, steps, position, form);
    emit_binding_by_declaration(out, name, declaration, form, buf_str(&inputs));
    buf_free(&inputs);
}

static void write_binding(NotebookVariable *variable, const Notebook *notebook, const Items *steps,
                          size_t position) {
    Item *declaration = steps->items[position];
    Buf binding = {0};
    // nvcc gives an extended lambda a type that only its own function can have.
    variable->is_recreated = str_contains_any(variable->type, "__nv_dl __nv_hdl");
    if (variable->is_recreated)
        emit_binding_anew(&binding, declaration);
    else if (str_contains_any(variable->type, "<lambda <unnamed {anonymous} __vector( " ABI_RUN))
        variable_write_upcoming(&binding, notebook, steps, position, variable->name, FORM_HOST);
    else
        emit_binding_by_type(&binding, variable->name, variable->type, declaration);
    variable->binding = arena_str(&variable->arena, buf_str(&binding));
    buf_free(&binding);
}

static void retire(Notebook *notebook, NotebookVariable *variable, VariableState state) {
    if (variable->state == VARIABLE_LIVE) vec_push(&notebook->retired, variable->generation);
    variable->state = state;
    vec_free(&variable->points_into);
}

// Whether a value of this type is likely to refer to memory that it does not own.
static bool is_handle(Str type) {
    return str_contains_any(type, "* & lambda function< iterator span view");
}

static void keep_alive(NotebookVariable *variable, uint64_t generation) {
    vec_each (known, &variable->points_into)
        if (*known == generation) return;
    vec_push(&variable->points_into, generation);
}

// `float *p = v.data()` keeps this v alive when v is declared again, and so does `float *q = p`.
static void find_targets(NotebookVariable *variable, const Notebook *notebook, Item *declaration) {
    if (!is_handle(variable->type) &&
        !str_contains_any(variable->type, "_ptr " NOTEBOOK_NAMESPACE "::"))
        return;
    vec_each (word, &item_form(declaration, FORM_HOST)->uses) {
        const NotebookVariable *input = notebook_variable(notebook, *word);
        if (!input || input->state != VARIABLE_LIVE) continue;
        keep_alive(variable, input->generation);
        // Or `Grid grid = step(grid)` would keep every grid that there has been.
        if (!is_handle(variable->type) && !is_handle(input->type)) continue;
        vec_each (target, &input->points_into)
            keep_alive(variable, *target);
    }
}

static void record(Notebook *notebook, const Cell *cell, const Items *steps, size_t position,
                   const NewVariable *report) {
    Item *declaration = steps->items[position];
    NotebookVariable *variable = alloc_zeroed(sizeof *variable);
    *variable = (NotebookVariable){
        .age = cell->age, .position = declaration->position, .generation = report->generation};
    variable->name = arena_str(&variable->arena, report->name);
    variable->type = arena_str(&variable->arena, report->type);
    variable->cell_name = arena_str(&variable->arena, str_from(cell->span.source->name));
    variable->shape = shape_of(notebook, variable->type, declaration);
    write_binding(variable, notebook, steps, position);
    find_targets(variable, notebook, declaration);
    NotebookVariable *old = map_get(&notebook->variables, variable->name);
    map_put(&notebook->variables, variable->name, variable);
    if (old) retire(notebook, old, VARIABLE_DROPPED);
    variable_free(old);
}

void variables_record(Notebook *notebook, const Cell *cell, const Items *steps,
                      NewVariables declared) {
    size_t next = 0;
    for (size_t position = 0; position < steps->len; position++) {
        const Item *step = steps->items[position];
        for (size_t i = 0; step->kind == ITEM_VARIABLE && i < step->names.len; i++) {
            const NewVariable *report = next < declared.len ? &declared.items[next] : NULL;
            if (!report || !str_equal(report->name, step->names.items[i])) break;
            record(notebook, cell, steps, position, report);
            next++;
        }
    }
}

void variables_drop_changed(Notebook *notebook, Buf *notes) {
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *variable = notebook->variables.slots[i].value;
        if (!variable || variable->state != VARIABLE_LIVE) continue;
        bool replaced = !notebook_variable(notebook, variable->name);
        if (!replaced && variable_is_usable(notebook, variable)) continue;
        if (!replaced)
            buf_printf(
                notes,
                "note: '%s' was dropped, as its type has changed; run %s again to declare it\n",
                variable->name.data, variable->cell_name.data);
        retire(notebook, variable, VARIABLE_DROPPED);
    }
}

static int by_generation(const void *a, const void *b) {
    const NotebookVariable *x = *(NotebookVariable *const *)a, *y = *(NotebookVariable *const *)b;
    return x->generation < y->generation ? -1 : 1;
}

void variables_lose(Notebook *notebook, Buf *names) {
    Vec(NotebookVariable *) live = {0};
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *variable = notebook->variables.slots[i].value;
        if (variable && variable->state == VARIABLE_LIVE) vec_push(&live, variable);
    }
    if (live.len) qsort((void *)live.items, live.len, sizeof *live.items, by_generation);
    vec_each (variable, &live) {
        buf_printf(names, "%s%s", names->len ? ", " : "", (*variable)->name.data);
        retire(notebook, *variable, VARIABLE_LOST);
    }
    vec_free(&live);
    notebook->retired.len = 0;
}

static bool is_pointed_into(const Notebook *notebook, uint64_t generation) {
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        const NotebookVariable *variable = notebook->variables.slots[i].value;
        for (size_t k = 0; variable && k < variable->points_into.len; k++)
            if (variable->points_into.items[k] == generation) return true;
    }
    return false;
}

Generations variables_take_unused(Notebook *notebook, Arena *arena) {
    Generations unused = {0};
    for (size_t i = notebook->retired.len; i > 0; i--)
        if (!is_pointed_into(notebook, notebook->retired.items[i - 1]))
            list_push(arena, &unused, notebook->retired.items[i - 1]);
    size_t kept = 0;
    vec_each (generation, &notebook->retired)
        if (is_pointed_into(notebook, *generation)) notebook->retired.items[kept++] = *generation;
    notebook->retired.len = kept;
    return unused;
}
