// A program does not see the notebook's macros, so the kind must be known before the text is read
// in earnest. The raw text nearly always tells. Only when it misleads, as when main comes from a
// header or stands under `#if 0`, is the text read a second time, as the other kind.
#include "engine/job_cells.h"

#include "base/element.h"
#include "emit/constants.h"
#include "engine/swept_members.h"
#include "engine/swept_types.h"
#include "notebook/reach.h"
#include "source/cell.h"

typedef struct {
    JobCells *cells;
    const Job *job;
    Notebook *notebook; // the user's
    Str new_macros;
    const BuildSettings *settings;
    const Execution *execution;
} Reader;

static Cell *add_span(const Reader *reader, CellKind kind, Span span, Str id) {
    return notebook_add(reader->cells->notebook, &reader->settings->queries, kind, span, id,
                        reader->execution->failure);
}

static bool add_text(const Reader *reader, CellKind kind, const char *name, Str text) {
    return !text.len || notebook_add_text(reader->cells->notebook, &reader->settings->queries, kind,
                                          name, text, reader->execution->failure);
}

// A template, or a set of overloads, is no value: only a macro can stand for it.
static bool names_functions(const Notebook *notebook, const JobConstant *constant) {
    const Items *items = notebook_find(notebook, SIDE_HOST, constant->value);
    return items && vec_last(items)->kind == ITEM_FUNCTION &&
           (items->len > 1 || item_specifies(vec_last(items), SPECIFIES_TEMPLATE));
}

// Whether a definition that the value names declares `member` as a type.
static bool is_member_type(const Notebook *notebook, Tokens value, const Token *member) {
    Reach reach = {.notebook = notebook, .side = SIDE_HOST, .form = FORM_HOST};
    for (const Token *at = value.begin; at < member; at++)
        if (at->kind == TOKEN_WORD) reach_add_definitions(&reach, at->text);
    reach_close(&reach);
    bool found = false, in_typedef = false;
    vec_each (item, &reach.items) {
        for (const Token *at = (*item)->tokens.begin; at < (*item)->tokens.end; at++) {
            in_typedef = token_is(at, "typedef") || (in_typedef && !token_is(at, ";"));
            found |=
                str_equal(at->text, member->text) &&
                (token_among(at - 1, "using struct enum") || (in_typedef && token_is(at + 1, ";")));
        }
    }
    reach_free(&reach);
    return found;
}

// By the last name outside template arguments: `const ns::Tile<1, 2> *` is one, and `Tile<1,
// 2>::size` and `max<int>(1, 2)` are not.
static bool is_type(const Notebook *notebook, Tokens value) {
    if (token_among(value.begin, "decltype typename") || token_among(value.end - 1, "* & &&"))
        return true;
    const Token *last = NULL;
    int angles = 0;
    for (const Token *at = value.begin; at < value.end; at += at->partner + 1) {
        angles += token_is(at, "<") - token_is(at, ">") - 2 * token_is(at, ">>");
        if (angles > 0 || token_among(at, "> >> :: const volatile * [")) continue;
        if (at->kind != TOKEN_WORD) return false;
        last = at;
    }
    if (!last || angles) return false;
    if (token_is_builtin_type(last) || token_is_system_scalar(last) ||
        notebook_kind_of((void *)notebook, last->text) == NAME_TYPE)
        return true;
    if (token_is(last - 1, "::") && is_member_type(notebook, value, last)) return true;
    // A header's name.
    bool is_unknown =
        !notebook_find(notebook, SIDE_HOST, last->text) && !notebook_variable(notebook, last->text);
    return is_unknown && !str_ends(last->text, "_v") &&
           (token_is(last + 1, "<") || str_ends(last->text, "_t") || token_is(last, "type") ||
            element_type_size(last->text) > 0);
}

static ConstantStyle style_of(const Notebook *notebook, const JobConstant *constant) {
    if (names_functions(notebook, constant) ||
        macros_latest(&notebook->macros[SIDE_HOST], constant->name, NULL))
        return CONSTANT_AS_MACRO;
    Arena arena = {0};
    bool names_type = is_type(notebook, tokens_from_text(constant->value, &arena));
    arena_free(&arena);
    return names_type ? CONSTANT_AS_TYPE : CONSTANT_AS_VALUE;
}

static bool is_member(const JobConstant *constant) {
    return str_contains(constant->name, "::");
}

// One at a time, since two may be of one class.
static bool add_members(const Reader *reader) {
    bool ok = true;
    for (size_t i = 0; ok && i < reader->job->constant_count; i++) {
        const JobConstant *constant = &reader->job->constants[i];
        if (!is_member(constant)) continue;
        Buf text = {0};
        ok = swept_member_write(&text, reader->cells->notebook, constant,
                                reader->execution->failure) &&
             add_text(reader, CELL_FORCED, "--sweep", buf_str(&text));
        buf_free(&text);
    }
    return ok;
}

// Those that name functions are not forced, so that an older template's parameter of the same name
// is left alone.
static bool add_constants(const Reader *reader, bool naming_functions) {
    const Notebook *notebook = reader->cells->notebook;
    Buf text = {0};
    Arena arena = {0};
    for (size_t i = 0; i < reader->job->constant_count; i++) {
        const JobConstant *constant = &reader->job->constants[i];
        if (is_member(constant) || names_functions(notebook, constant) != naming_functions)
            continue;
        ConstantStyle style = style_of(notebook, constant);
        emit_constant(&text, style, constant->name,
                      style == CONSTANT_AS_VALUE
                          ? swept_type_convert(notebook, constant->name, constant->value, &arena)
                          : constant->value);
    }
    arena_free(&arena);
    bool ok =
        add_text(reader, naming_functions ? CELL_CODE : CELL_FORCED, "--sweep", buf_str(&text));
    buf_free(&text);
    return ok;
}

static bool add_statement(const Reader *reader, Span span, const Cell **cell) {
    return !span_text(span).len || (*cell = add_span(reader, CELL_STATEMENT, span, str_from("")));
}

static bool add_cells(const Reader *reader, Str macros, CellKind kind) {
    JobCells *cells = reader->cells;
    const Job *job = reader->job;
    if (!add_text(reader, CELL_FORCED, "flags", macros) || !add_constants(reader, true) ||
        !(cells->code = add_span(reader, kind, job->code, reader->execution->cell_id)))
        return false;
    // What was written for one setting of a sweep or a flag does not outlast it.
    if (!macros.len && !job->constant_count)
        cells->lasting = cells->notebook->cells.len - cells->notebook->settled;
    bool ok = add_constants(reader, false) && add_members(reader) &&
              add_statement(reader, job->setup, &cells->setup) &&
              add_statement(reader, job->check, &cells->check);
    for (size_t i = 0; ok && i < job->value_count; i++) {
        vec_push(&cells->values, add_span(reader, CELL_STATEMENT, job->values[i], str_from("")));
        ok = vec_last(&cells->values) != NULL;
    }
    return ok;
}

static bool read_as(const Reader *reader, JobKind kind) {
    JobCells *cells = reader->cells;
    *cells = (JobCells){.kind = kind,
                        .notebook = reader->notebook,
                        .repeated = reader->job->repeated,
                        .is_sweep_point = reader->job->constant_count > 0,
                        .wants_resources = reader->job->wants_resources,
                        .keeps_names = reader->settings->options->keeps_names};
    if (kind == JOB_CELL) return add_cells(reader, reader->new_macros, CELL_CODE);
    cells->notebook = alloc_zeroed(sizeof(Notebook));
    *cells->notebook =
        (Notebook){.outer = reader->notebook, .next_age = reader->notebook->next_age};
    return add_cells(reader, buf_str(&reader->settings->options->macros), CELL_PROGRAM);
}

static JobKind kind_found(const JobCells *cells) {
    vec_each (item, &cells->code->sides[SIDE_HOST]->items)
        if (item_is_main(*item)) return JOB_PROGRAM;
    // A library of tests brings main when a macro asks, as DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN does.
    vec_each (include, &cells->code->sides[SIDE_HOST]->text.includes)
        if (include->library && (include->library->traits & HEADER_HAS_MAIN) &&
            str_contains(include->macros, "_MAIN "))
            return JOB_PROGRAM;
    return JOB_CELL;
}

void job_cells_find_declared(JobCells *cells) {
    if (cells->kind != JOB_CELL || cells->repeated) return;
    map_free(&cells->declared);
    vec_each (item, &cells->code->sides[SIDE_HOST]->items) {
        if ((*item)->kind == ITEM_VARIABLE && job_cells_stage_has(cells, *item))
            vec_each (name, &(*item)->names)
                map_put(&cells->declared, *name, *item);
    }
}

bool job_cells_read(JobCells *cells, const Job *job, Notebook *notebook, Str new_macros,
                    const BuildSettings *settings, const Execution *execution) {
    Reader reader = {cells, job, notebook, new_macros, settings, execution};
    if (!read_as(&reader, cell_defines_main(job->code) ? JOB_PROGRAM : JOB_CELL)) return false;
    JobKind kind = kind_found(cells);
    if (kind != cells->kind) {
        job_cells_free(cells);
        notebook_settle(notebook, &settings->queries, 0);
        if (!read_as(&reader, kind)) return false;
    }
    if (kind_found(cells) != kind)
        return failure_set(
            execution->failure, FAILURE_COMPILE,
            "main() is defined by one of the notebook's macros, which do not reach a program");
    job_cells_find_declared(cells);
    return true;
}

bool job_cells_leave_out_unused(JobCells *cells) {
    if (cells->kind != JOB_CELL || cells->builds_only_used) return false;
    vec_each (item, &cells->code->sides[SIDE_HOST]->items)
        cells->builds_only_used |= (*item)->kind == ITEM_FUNCTION;
    return cells->builds_only_used;
}

bool job_cells_renew(const JobCells *cells, const Item *item) {
    vec_each (renewal, &cells->renewals)
        if (renewal->declaration == item) return true;
    return false;
}

void job_cells_free(JobCells *cells) {
    if (cells->kind == JOB_PROGRAM) {
        notebook_free(cells->notebook);
        free(cells->notebook);
    }
    vec_free(&cells->values);
    vec_free(&cells->renewals);
    map_free(&cells->declared);
    map_free(&cells->named_by_libraries);
    map_free(&cells->variables_of_libraries);
    map_free(&cells->statics_of_libraries);
    vec_free(&cells->library_references);
    arena_free(&cells->arena);
    buf_free(&cells->notes);
    *cells = (JobCells){0};
}
