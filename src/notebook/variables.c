// A later cell declares a variable with the compiler's own spelling of its type. A lambda's type
// has no spelling, so such a variable keeps hold of its declaration, and of the variables that it
// used.
#include "notebook/variables.h"

#include "emit/lambdas.h"
#include "emit/tokens.h"
#include "emit/variables.h"
#include "notebook/captures.h"
#include "notebook/destructors.h"
#include "notebook/globals.h"
#include "notebook/holders.h"
#include "notebook/lifetimes.h"
#include "notebook/outdated.h"

typedef Vec(const NotebookVariable *) VariableRefs;

static bool declares(const Item *item, Str name) {
    if (item->kind != ITEM_VARIABLE) return false;
    vec_each (own, &item->names)
        if (str_equal(*own, name)) return true;
    return false;
}

Item *variable_declaration(const Notebook *notebook, const NotebookVariable *variable) {
    const Cell *cell = notebook_cell(notebook, variable->age);
    if (!cell) return NULL;
    const Items *items = &cell->sides[SIDE_HOST]->items;
    if (variable->position < items->len &&
        declares(items->items[variable->position], variable->name))
        return items->items[variable->position];
    // Conditional text may have moved it.
    for (size_t i = items->len; i > 0; i--)
        if (declares(items->items[i - 1], variable->name)) return items->items[i - 1];
    return NULL;
}

// Adds the variable and, once each, all that its type depends on.
static void gather(VariableRefs *all, const NotebookVariable *variable) {
    vec_each (known, all)
        if (*known == variable) return;
    vec_push(all, variable);
    vec_each (input, &variable->inputs)
        gather(all, *input);
}

void variable_mark_cells(const NotebookVariable *variable, const Cells *cells) {
    VariableRefs all = {0};
    gather(&all, variable);
    vec_each (each, &all)
        cell_needed(cells_find(cells, (*each)->age), 1);
    vec_free(&all);
}

void variable_release(NotebookVariable *variable) {
    if (!variable || --variable->references) return;
    vec_each (input, &variable->inputs)
        variable_release(*input);
    vec_free(&variable->inputs);
    map_free(&variable->globals);
    vec_free(&variable->points_into);
    shape_free(&variable->shape);
    held_code_free(&variable->held);
    held_code_free(&variable->made_from);
    arena_free(&variable->arena);
    free(variable);
}

// The values in `[t = get()]` decide what the lambda holds.
static void write_captures(Buf *out, const Notebook *notebook, const Item *declaration) {
    const Token *end = declaration->declarator.tokens.end;
    for (const Token *at = declaration->declarator.initializer; at && at < end; at++) {
        if (lambda_skip(at, end) == at) continue;
        const Token *first = tokens_find(token_inside(at), "=");
        for (const Token *word = first; word && word < token_closer(at);) {
            PlainValue plain = captures_find_plain_value(notebook, word);
            buf_putc(out, ' ');
            tokens_spell(out, plain.type.begin ? plain.type : (Tokens){word, word + 1});
            word = plain.type.begin ? plain.end : word + 1;
        }
    }
}

// Text that names the types which the variable is made of, as declared and as the compiler saw
// them.
static void write_types(Buf *out, const Notebook *notebook, const NotebookVariable *variable,
                        const Item *declaration) {
    const Declarator *declarator = &declaration->declarator;
    buf_add(out, variable->type);
    const Token *end = declarator->initializer ? declarator->initializer : declarator->tokens.end;
    for (const Token *at = declaration->tokens.begin; at < end; at++)
        if (at < declarator->full_name.begin || at >= declarator->full_name.end)
            buf_printf(out, " %.*s", STR_ARG(at->text));
    if (!variable->has_spelling) write_captures(out, notebook, declaration);
    VariableRefs held = {0};
    if (!variable->is_stateless) gather(&held, variable);
    vec_each (input, &held)
        buf_printf(out, " %s", (*input)->type.data);
    vec_free(&held);
}

static bool keeps_shape(const Notebook *notebook, const NotebookVariable *variable,
                        const Item *declaration) {
    Buf types = {0};
    write_types(&types, notebook, variable, declaration);
    bool holds = shape_holds(&variable->shape, notebook, buf_str(&types));
    buf_free(&types);
    return holds;
}

bool variable_has_type_of(const Notebook *notebook, const NotebookVariable *variable,
                          const Item *declaration) {
    return variable->has_spelling && !item_type_is_deduced(declaration) &&
           !tokens_find(declaration->specifiers.specifiers, "decltype") &&
           keeps_shape(notebook, variable, declaration);
}

static Str find_stale_code(const Notebook *notebook, const NotebookVariable *variable) {
    Str stale = held_code_find_stale(&variable->held, notebook);
    return stale.len ? stale : lambda_versions_find_copy(notebook, variable);
}

bool variable_is_usable(const Notebook *notebook, const NotebookVariable *variable) {
    const Item *declaration =
        variable->state == VARIABLE_LIVE ? variable_declaration(notebook, variable) : NULL;
    if (!declaration || !keeps_shape(notebook, variable, declaration) ||
        find_stale_code(notebook, variable).len)
        return false;
    VariableRefs all = {0};
    gather(&all, variable);
    bool complete = true;
    vec_each (each, &all)
        complete &= (*each)->has_spelling || variable_declaration(notebook, *each);
    vec_free(&all);
    return complete;
}

static void retire(Notebook *notebook, NotebookVariable *variable, VariableState state) {
    if (variable->state == VARIABLE_LIVE) vec_push(&notebook->retired, variable->generation);
    variable->state = state;
    lifetimes_hand_on(notebook, variable);
    vec_free(&variable->points_into);
}

static void find_inputs(const Notebook *notebook, NotebookVariable *variable, Item *declaration) {
    Strs words = {0};
    variable_collect_uses(&words, declaration,
                          variable->is_made_anew || item_type_is_deduced(declaration));
    vec_each (word, &words) {
        NotebookVariable *input = notebook_variable(notebook, *word);
        if (!input || input->state != VARIABLE_LIVE ||
            (str_equal(*word, variable->name) && !variable_reads_older(declaration, *word)))
            continue;
        input->references++;
        vec_push(&variable->inputs, input);
    }
    vec_free(&words);
    variable->is_stateless = !variable->is_made_anew && variable_is_stateless(declaration);
}

// The type as the user would write it, or else as the compiler describes it.
static Str without_prefixes(Arena *arena, Str type) {
    Buf plain = {0};
    for (ptrdiff_t at; (at = str_find(type, ABI_OWN_NAME)) >= 0;
         type = str_slice(type, (size_t)at + strlen(ABI_OWN_NAME), type.len))
        buf_add(&plain, str_slice(type, 0, (size_t)at));
    Str kept = arena_printf(arena, "%s%.*s", buf_text(&plain), STR_ARG(type));
    buf_free(&plain);
    return kept;
}

// The compiler spells both Tag<2> and Tag<2L> as Tag<2>, which matters to `template <auto V>`.
static bool has_auto_argument(const Notebook *notebook, Str type) {
    Arena arena = {0};
    bool has_one = false;
    Tokens words = tokens_from_text(type, &arena);
    for (const Token *at = words.begin; at < words.end; at++) {
        const Items *named = at->kind == TOKEN_WORD && token_is(at + 1, "<")
                                 ? notebook_find(notebook, SIDE_HOST, at->text)
                                 : NULL;
        for (size_t i = 0; named && i < named->len; i++)
            has_one |= named->items[i]->kind == ITEM_TYPE &&
                       tokens_find(named->items[i]->specifiers.templates, "auto");
    }
    arena_free(&arena);
    return has_one;
}

// As in `void *raw = (void *)f`. A kernel's address follows edits by itself.
static bool is_cast_from_function(const Notebook *notebook, const Item *declaration) {
    const Token *initializer = declaration->declarator.initializer,
                *last = declaration->declarator.tokens.end - 1;
    if (!initializer) return false;
    if (token_is(last, ")") && tokens_find((Tokens){initializer, last}, "reinterpret_cast")) last--;
    const Items *named = notebook_find(notebook, SIDE_HOST, last->text);
    return named && vec_last(named)->kind == ITEM_FUNCTION && !item_is_kernel(vec_last(named));
}

static void record(Notebook *notebook, const Cell *cell, const Routine *routine, Item *declaration,
                   const NewVariable *report) {
    NotebookVariable *variable = alloc_zeroed(sizeof *variable);
    *variable =
        (NotebookVariable){.references = 1,
                           .age = cell->age,
                           .position = declaration->position,
                           .generation = report->generation,
                           .size = report->size,
                           .alignment = report->alignment,
                           .run_time_bounds = declaration->run_time_bounds,
                           .has_destructor = report->has_destructor,
                           .is_made_anew = str_contains_any(report->type, "__nv_dl __nv_hdl")};
    variable->has_spelling =
        !variable->is_made_anew && !has_auto_argument(notebook, report->type) &&
        !str_contains_any(report->type, "<lambda <unnamed {anonymous} __vector( ):: " ABI_RUN
                                        " " ABI_HOME " " ABI_UNNAMED_ENUM);
    variable->name = arena_str(&variable->arena, report->name);
    variable->type = without_prefixes(&variable->arena, report->type);
    variable->cell_name = arena_str(&variable->arena, str_from(cell->span.source->name));
    if (!variable->has_spelling) find_inputs(notebook, variable, declaration);
    vec_each (input, &variable->inputs)
        if (map_get(&routine->globals, (*input)->name))
            map_put(&variable->globals, (*input)->name, *input);
    Buf types = {0};
    write_types(&types, notebook, variable, declaration);
    variable->shape = shape_take(notebook, buf_str(&types));
    // Only its value tells what a `void *` leads to.
    if (str_is(variable->type, "void*")) tokens_spell(&types, declaration->declarator.tokens);
    variable->held = held_code_for(notebook, buf_str(&types));
    variable->held.has_functions |= is_cast_from_function(notebook, declaration);
    // Its type names the function that it stood in, but each cell compiles its code again.
    variable->held.has_functions &= !str_starts(variable->type, "__nv_dl_wrapper_t<");
    notebook->has_had_holders |= held_code_is_possible(&variable->held);
    buf_free(&types);
    outdated_watch(notebook, variable, declaration);
    lifetimes_note_declaration(notebook, variable, declaration);
    holders_note_step(notebook, declaration, variable);
    destructors_note_step(notebook, declaration, variable);
    NotebookVariable *old = map_get(&notebook->variables, variable->name);
    if (old && old->state == VARIABLE_LIVE &&
        map_get(&routine->releasing, variable->name) != declaration && old->age != cell->age)
        destructors_note_late(notebook, old);
    if (old)
        variable->edited_at = old->text_hash == variable->text_hash ? old->edited_at : cell->age;
    map_put(&notebook->variables, variable->name, variable);
    // Other variables may have been computed from it, or hold its code.
    notebook->types_may_have_changed |=
        old && (old->text_hash != variable->text_hash || !old->has_spelling);
    if (old) retire(notebook, old, VARIABLE_DROPPED);
    variable_release(old);
}

// A failure has come between the release of a value and the new declarations of what points into
// it.
static void retire_holders(Notebook *notebook, uint64_t generation, unsigned age) {
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *holder = notebook->variables.slots[i].value;
        if (holder && holder->age != age && lifetimes_points_into(holder, generation))
            retire(notebook, holder, VARIABLE_RELEASED);
    }
}

void variables_record(Notebook *notebook, const Cell *cell, const Routine *routine,
                      const Ending *ending) {
    const NewVariable *report = ending->variables.items;
    size_t left = ending->variables.len;
    Vec(uint64_t) released = {0};
    lifetimes_note_statics(notebook, cell);
    globals_note_copies(notebook, cell);
    for (size_t position = 0; position < routine->steps.len && position <= ending->steps_done;
         position++) {
        Item *step = routine->steps.items[position];
        if (step->kind != ITEM_VARIABLE) {
            lifetimes_note_statement(notebook, step);
            holders_note_step(notebook, step, NULL);
            destructors_note_step(notebook, step, NULL);
            continue;
        }
        if (ending->is_initialized && ending->failure &&
            map_get(&routine->releasing, step->name) == step) {
            NotebookVariable *older = notebook_variable(notebook, step->name);
            vec_push(&released, older->generation);
            if (!left) retire(notebook, older, VARIABLE_RELEASED);
        }
        for (size_t i = 0;
             left && i < step->names.len && str_equal(report->name, step->names.items[i]);
             i++, left--)
            record(notebook, cell, routine, step, report++);
    }
    vec_each (generation, &released)
        retire_holders(notebook, *generation, cell->age);
    vec_free(&released);
}

void variable_explain_drop(Buf *out, const Notebook *notebook, const NotebookVariable *variable) {
    const Item *declaration = variable_declaration(notebook, variable);
    Str stale = variable->state == VARIABLE_LIVE ? find_stale_code(notebook, variable)
                                                 : variable->stale_code;
    buf_printf(out, "'%s' was dropped, as ", variable->name.data);
    // A function that a virtual one calls counts towards the shape, but to the user it is no type.
    const Items *named = stale.len ? notebook_find(notebook, SIDE_HOST, stale) : NULL;
    bool is_function =
        named && named->items[0]->kind == ITEM_FUNCTION && !named->items[0]->is_member;
    if (stale.len && (is_function || !declaration || keeps_shape(notebook, variable, declaration)))
        held_code_describe_stale(out, stale);
    else if (str_contains(variable->type, "<lambda"))
        buf_puts(out, "its type has changed, or something that it captures has");
    else
        buf_puts(out, "its type has changed");
    buf_printf(out, "; run %s again", variable->cell_name.data);
}

static void complete_shape(const Notebook *notebook, NotebookVariable *variable) {
    Buf types = {0};
    write_types(&types, notebook, variable, variable_declaration(notebook, variable));
    shape_complete(&variable->shape, &variable->held, notebook, buf_str(&types));
    buf_free(&types);
}

void variables_drop_changed(Notebook *notebook, Buf *notes) {
    if (notebook->late_notes.len) buf_add(notes, buf_str(&notebook->late_notes));
    buf_free(&notebook->late_notes);
    if (!notebook->types_may_have_changed) return;
    notebook->types_may_have_changed = false;
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *variable = notebook->variables.slots[i].value;
        if (!variable || variable->state != VARIABLE_LIVE) continue;
        bool replaced = !notebook_variable(notebook, variable->name);
        if (!replaced && variable_is_usable(notebook, variable)) {
            complete_shape(notebook, variable);
            notebook->has_had_holders |= held_code_is_possible(&variable->held);
            continue;
        }
        if (!replaced) {
            buf_puts(notes, "note: ");
            variable_explain_drop(notes, notebook, variable);
            buf_puts(notes, " to declare it\n");
        }
        variable->stale_code = find_stale_code(notebook, variable);
        retire(notebook, variable, VARIABLE_DROPPED);
    }
    outdated_note(notebook, notes);
}

static int by_generation(const void *a, const void *b) {
    const NotebookVariable *x = *(NotebookVariable *const *)a, *y = *(NotebookVariable *const *)b;
    return x->generation < y->generation ? -1 : 1;
}

static bool is_kept(const Notebook *notebook, const NotebookVariable *variable, Generations kept) {
    vec_each (generation, &kept) {
        if (*generation != variable->generation) continue;
        // These handles are plain numbers, so the worker cannot tell that they were its own.
        const Item *declaration = variable_declaration(notebook, variable);
        return declaration &&
               !tokens_find(declaration->tokens, "cudaTextureObject_t cudaSurfaceObject_t");
    }
    return false;
}

void variables_lose(Notebook *notebook, Generations kept, Buf *names) {
    Vec(NotebookVariable *) live = {0};
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        NotebookVariable *variable = notebook->variables.slots[i].value;
        if (variable && variable->state == VARIABLE_LIVE && !is_kept(notebook, variable, kept))
            vec_push(&live, variable);
    }
    if (live.len) qsort((void *)live.items, live.len, sizeof *live.items, by_generation);
    vec_each (variable, &live) {
        buf_printf(names, "%s%s", names->len ? ", " : "", (*variable)->name.data);
        retire(notebook, *variable, VARIABLE_LOST);
    }
    vec_free(&live);
    notebook->retired.len = notebook->pinned.len = notebook->destructor_uses.len = 0;
}
