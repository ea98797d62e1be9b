#include "emit/routines.h"

#include "emit/lambdas.h"
#include "emit/own_names.h"
#include "emit/tokens.h"
#include "emit/variables.h"

#define ADD(writer, ...)                                                                           \
    tokens_add_generated(&(writer)->out, (writer)->unit->arena, NULL, __VA_ARGS__)

// Writes one function.
typedef struct {
    const Unit *unit;
    TokenVec out;
    bool is_lasting;           // its variables outlive the call
    Map visible;               // the names of the variables in scope
    Vec(const char *) closers; // of what is open, innermost last
} Writer;

static Writer open_function(const Unit *unit, const char *head) {
    Writer writer = {.unit = unit};
    ADD(&writer, "extern \"C\" %s {", head);
    vec_each (variable, &unit->made_anew)
        variables_write_anew(&writer.out, unit, *variable);
    vec_each (variable, &unit->variables) {
        variables_write_use(&writer.out, unit, *variable);
        map_put(&writer.visible, (*variable)->name,
                lambdas_variable_kind((*variable)->declaration,
                                      map_get(&unit->run.globals, (*variable)->name)));
    }
    vec_push(&writer.closers, "}");
    return writer;
}

// In a program, memory from alloca lasts as long as main. A lambda has a frame of its own.
static Tokens with_alloca_on_heap(Tokens code, Arena *arena) {
    TokenVec out = {0};
    for (const Token *at = code.begin, *lambda_end = at; at < code.end; at++) {
        vec_push(&out, *at);
        if (at >= lambda_end) lambda_end = lambda_skip(at, code.end);
        if (at < lambda_end || !token_is(at + 1, "(")) continue;
        if (token_among(at, "alloca __builtin_alloca"))
            vec_last(&out).text = str_from("__builtin_malloc");
        if (token_among(at, "strdupa strndupa")) vec_last(&out).text.len--;
    }
    return tokens_freeze(&out, arena);
}

static void close_function(Writer *writer, Text *text) {
    while (writer->closers.len)
        ADD(writer, "%s", writer->closers.items[--writer->closers.len]);
    text_add_lines(text, "#line 1 \"generated\"");
    const Unit *unit = writer->unit;
    Tokens code = variables_mend_decltype(unit, tokens_freeze(&writer->out, unit->arena));
    if (writer->is_lasting) code = with_alloca_on_heap(code, unit->arena);
    text_add_tokens(text, own_names_apply(unit, NULL, code));
    map_free(&writer->visible);
    vec_free(&writer->closers);
}

static void open_block(Writer *writer, const char *opener, const char *closer) {
    ADD(writer, "%s", opener);
    vec_push(&writer->closers, closer);
}

static void write_code(Writer *writer, Tokens code) {
    tokens_append(&writer->out, lambdas_let_capture(code, &writer->visible, writer->unit->arena));
}

static void write_statement(Writer *writer, Item *statement, bool repeats) {
    Tokens tokens = item_form(statement, writer->unit->form)->tokens;
    bool is_expression =
        statement->shows_value ||
        (repeats && tokens.begin->kind != TOKEN_PRAGMA && tokens.begin + 1 < tokens.end &&
         !token_among(tokens.begin,
                      "{ if for while do switch try return break continue goto asm __asm__"));
    if (is_expression) {
        tokens.end -= token_is(tokens.end - 1, ";");
        ADD(writer, "(");
    }
    write_code(writer, tokens);
    if (is_expression)
        ADD(writer, "), ::cudacell::%s{};", repeats ? "Sink" : "Show");
    else if (!token_among(tokens.end - 1, "; }"))
        ADD(writer, ";");
}

static void write_local_variable(Writer *writer, Item *variable) {
    open_block(writer, "{", "}");
    write_code(writer, item_form(variable, writer->unit->form)->tokens);
    vec_each (name, &variable->names) {
        ADD(writer, "%.*s, ::cudacell::Sink{};", STR_ARG(*name));
        map_put(&writer->visible, *name, NULL);
    }
}

static bool is_last_of_name(const Routine *routine, Item *const *step) {
    for (Item *const *later = step + 1; later < routine->steps.items + routine->steps.len; later++)
        vec_each (name, &(*later)->names)
            if (str_equal(*name, (*step)->name)) return false;
    return true;
}

static void write_lasting_variable(Writer *writer, const Routine *routine, Item *const *step) {
    const Unit *unit = writer->unit;
    Item *variable = *step;
    if (map_get(&routine->releasing, variable->name) == variable)
        ADD(writer, "cudacell_release(\"%.*s\");", STR_ARG(variable->name));
    if (map_get(&routine->flushing, variable->name) == variable)
        ADD(writer, "cudacell_flush(\"%.*s\");", STR_ARG(variable->name));
    vec_push(&writer->closers, variables_write_step(&writer->out, unit, variable, &writer->visible,
                                                    is_last_of_name(routine, step)));
    bool is_used_elsewhere = false;
    vec_each (name, &variable->names) {
        map_put(&writer->visible, *name,
                lambdas_variable_kind(variable, map_get(&unit->run.globals, *name)));
        is_used_elsewhere |= map_get(&unit->variables_in_definitions, *name) != NULL;
    }
    // The variable has just moved, and an inlined function would go on with its old address.
    vec_each (shared, &routine->shared)
        is_used_elsewhere |= shared->step == variable;
    if (is_used_elsewhere) open_block(writer, "[&]() __attribute__((noipa)) {", "}();");
    // To the optimiser the static and the symbol are two objects, so only one may be in use.
    vec_each (shared, &routine->shared)
        if (shared->step == variable) variables_write_use(&writer->out, unit, shared->view);
}

static void write_routine(const Unit *unit, Text *text, const Routine *routine, const char *head) {
    if (!routine->steps.len) return;
    // Only in an inline function do a lambda's statics have symbols, through which cells share
    // them.
    bool is_inline = false;
    vec_each (step, &routine->steps)
        is_inline |= (*step)->kind == ITEM_VARIABLE &&
                     tokens_find((Tokens){(*step)->declarator.full_name.end, (*step)->tokens.end},
                                 "static thread_local");
    Writer writer =
        open_function(unit, arena_printf(unit->arena, "%s%s",
                                         is_inline ? "__attribute__((used)) inline " : "", head)
                                .data);
    writer.is_lasting = routine->keeps_variables;
    open_block(&writer,
               routine->repeats ? "while (cudacell_times--) { asm volatile(\"\" ::: \"memory\");"
                                : "{",
               "}");
    vec_each (step, &routine->steps) {
        if ((*step)->kind != ITEM_VARIABLE)
            write_statement(&writer, *step, routine->repeats);
        else if (routine->keeps_variables)
            write_lasting_variable(&writer, routine, step);
        else
            write_local_variable(&writer, *step);
        if (routine->keeps_variables)
            ADD(&writer, "cudacell_steps_done = %td;", step - routine->steps.items + 1);
    }
    Str options = vec_last(&routine->steps)->host_options;
    text_begin_host_options(text, options);
    close_function(&writer, text);
    text_end_host_options(text, options);
}

static void write_check(const Unit *unit, Text *text) {
    Writer writer = open_function(unit, "bool " ABI_CHECK "()");
    ADD(&writer, "return bool(");
    write_code(&writer, unit->check);
    ADD(&writer, ");");
    close_function(&writer, text);
}

static void write_values(const Unit *unit, Text *text) {
    Writer writer =
        open_function(unit, "double " ABI_VALUE "([[maybe_unused]] size_t cudacell_index)");
    for (size_t i = 0; i < unit->values.len; i++) {
        ADD(&writer, "if (cudacell_index == %zu) return double(", i);
        write_code(&writer, unit->values.items[i]);
        ADD(&writer, ");");
    }
    ADD(&writer, "return 0;");
    close_function(&writer, text);
}

void routines_write(const Unit *unit, Text *text) {
    text->id = 0;
    write_routine(unit, text, &unit->run,
                  "void " ABI_RUN "([[maybe_unused]] size_t cudacell_times)");
    write_routine(unit, text, &unit->setup, "void " ABI_SETUP "()");
    if (unit->check.begin) write_check(unit, text);
    if (unit->values.len) write_values(unit, text);
}
