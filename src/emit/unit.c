#include "emit/unit.h"

void unit_free(Unit *unit) {
    vec_free(&unit->entries);
    map_free(&unit->words);
    map_free(&unit->variables_in_functions);
    vec_free(&unit->includes);
    vec_free(&unit->namespaces);
    vec_free(&unit->overloads);
    vec_free(&unit->bindings);
    vec_free(&unit->run.steps);
    vec_free(&unit->setup.steps);
    vec_free(&unit->values);
}

bool unit_mentions(const Unit *unit, const char *parts) {
    for (size_t i = 0; i < unit->words.cap; i++)
        if (unit->words.slots[i].value && str_contains_any(unit->words.slots[i].key, parts))
            return true;
    return false;
}

static size_t open_scope(Text *text, const Scope *scope) {
    if (!scope) return 0;
    size_t depth = open_scope(text, scope->outer);
    text_printf(text, "%s {", scope->opening.data);
    return depth + 1;
}

// Additions to a library's namespace, such as a std::hash, cannot be made from inside ours.
static bool extends_library(const Item *item) {
    Str path = item_path(item);
    const Token *name = item->specifiers.class_name;
    bool qualified = item->is_nameless && name && token_is(name - 1, "::");
    return qualified || str_among(str_cut(&path, ':'), "std thrust cub cuda");
}

static void write_entry(const Unit *unit, Text *text, const UnitEntry *entry) {
    Item *item = entry->item;
    Tokens tokens = entry->kind == ENTRY_PROTOTYPE   ? form_prototype(item, unit->form)
                    : entry->kind == ENTRY_REFERENCE ? form_device_reference(item)
                                                     : item_form(item, unit->form)->tokens;
    if (tokens.begin == tokens.end) return;
    text->id = unit->is_program && item->tokens.begin->source == unit->cell ? 0 : item->id;
    bool wrapped = !unit->is_program && !extends_library(item);
    if (item->pack) text_add_lines(text, "#pragma pack(push, %u)", item->pack);
    if (wrapped) text_printf(text, "namespace " NOTEBOOK_NAMESPACE " {");
    size_t depth = wrapped + open_scope(text, item->scope);
    text_add_tokens(text, tokens);
    // How the worker reaches the copy that nvcc gave this code.
    if (unit->form == FORM_WHOLE && !unit->is_program && item->kind == ITEM_DEVICE_VARIABLE &&
        !item->is_forward)
        text_printf(text,
                    "extern \"C\" const void *" ABI_COPY_GETTER
                    "%lx() { return (const void *)&%.*s; }",
                    item->id, STR_ARG(item->name));
    while (depth--)
        text_printf(text, "}");
    if (item->pack) text_add_lines(text, "#pragma pack(pop)");
}

static void write_statement(const Unit *unit, Text *text, Item *statement, bool repeats) {
    Tokens tokens = item_form(statement, unit->form)->tokens;
    bool is_expression =
        statement->shows_value ||
        (repeats && tokens.begin->kind != TOKEN_PRAGMA && tokens.begin + 1 < tokens.end &&
         !token_among(tokens.begin,
                      "{ if for while do switch try return break continue goto asm __asm__"));
    if (is_expression) {
        tokens.end -= token_is(tokens.end - 1, ";");
        text_printf(text, "(");
    }
    text_add_tokens(text, tokens);
    if (is_expression)
        text_printf(text, "), ::cudacell::%s{};", repeats ? "Sink" : "Show");
    else if (!token_among(tokens.end - 1, "; }"))
        text_printf(text, ";");
}

static void write_variable(const Unit *unit, Text *text, Item *variable, const Routine *routine) {
    text_add_tokens(text, routine->keeps_variables ? form_new_variable(variable, unit->form, false)
                                                   : item_form(variable, unit->form)->tokens);
    vec_each (name, &variable->names) {
        if (!routine->keeps_variables)
            text_printf(text, "%.*s, ::cudacell::Sink{};", STR_ARG(*name));
        else
            text_printf(
                text,
                "[[maybe_unused]] auto &%1$.*2$s = ::cudacell::keep<decltype(" ABI_NEW_VARIABLE
                "%1$.*2$s)>(\"%1$.*2$s\", " ABI_NEW_VARIABLE "%1$.*2$s);",
                name->data, (int)name->len);
    }
}

// Whether the variable needs a new block, because this one already has its name.
static bool redeclares(const Item *variable, Map *declared) {
    bool again = false;
    vec_each (name, &variable->names)
        again |= map_get(declared, *name) != NULL;
    if (again) map_free(declared);
    vec_each (name, &variable->names)
        map_put(declared, *name, variable);
    return again;
}

static void open_function(const Unit *unit, Text *text, const char *head) {
    text_add_lines(text, "#line 1 \"generated\"");
    text_printf(text, "extern \"C\" %s {", head);
    vec_each (binding, &unit->bindings)
        text_printf(text, "%.*s", STR_ARG(*binding));
}

static bool is_used_by_functions(const Unit *unit, const Item *variable) {
    vec_each (name, &variable->names)
        if (map_get(&unit->variables_in_functions, *name)) return true;
    return false;
}

static void write_routine(const Unit *unit, Text *text, const Routine *routine, const char *head) {
    if (!routine->steps.len) return;
    open_function(unit, text, head);
    text_printf(text, routine->repeats
                          ? "while (cudacell_times--) { asm volatile(\"\" ::: \"memory\");"
                          : "{");
    Vec(const char *) closers = {0};
    Map declared = {0};
    text->id = 0;
    vec_each (each, &routine->steps) {
        Item *step = *each;
        if (redeclares(step, &declared)) {
            text_printf(text, "{");
            vec_push(&closers, "}");
        }
        if (step->kind == ITEM_VARIABLE)
            write_variable(unit, text, step, routine);
        else
            write_statement(unit, text, step, routine->repeats);
        // The variable has just moved, and an inlined function would go on with its old address.
        if (routine->keeps_variables && is_used_by_functions(unit, step)) {
            text_printf(text, "[&]() __attribute__((noipa)) {");
            vec_push(&closers, "}();");
        }
    }
    while (closers.len)
        text_printf(text, "%s", closers.items[--closers.len]);
    text_printf(text, "} }");
    vec_free(&closers);
    map_free(&declared);
}

static void write_expressions(const Unit *unit, Text *text) {
    if (unit->check.begin) {
        open_function(unit, text, "bool " ABI_CHECK "()");
        text_printf(text, "return bool(");
        text_add_tokens(text, unit->check);
        text_printf(text, "); }");
    }
    if (!unit->values.len) return;
    open_function(unit, text, "double " ABI_VALUE "(size_t cudacell_index)");
    for (size_t i = 0; i < unit->values.len; i++) {
        text_printf(text, "if (cudacell_index == %zu) return double(", i);
        text_add_tokens(text, unit->values.items[i]);
        text_printf(text, ");");
    }
    text_printf(text, "return 0; }");
}

Str unit_empty_namespace(const Scope *scope, Arena *arena) {
    Str text = str_from("");
    for (; scope; scope = scope->outer)
        text = arena_printf(arena, "%s { %s }", scope->opening.data, text.data);
    return text;
}

void unit_write_code(const Unit *unit, Text *text) {
    text_add_lines(text, "#line 1 \"generated\"");
    const char *open = unit->is_program ? "" : "namespace " NOTEBOOK_NAMESPACE " {",
               *close = unit->is_program ? "" : "}";
    if (!unit->is_program) text_printf(text, "%s} using namespace " NOTEBOOK_NAMESPACE ";", open);
    vec_each (name, &unit->namespaces)
        text_printf(text, "%s %s %s", open, name->data, close);
    vec_each (name, &unit->overloads)
        text_printf(text, "%s using ::%.*s; %s", open, STR_ARG(*name), close);
    vec_each (entry, &unit->entries)
        write_entry(unit, text, entry);
    text->id = 0;
    text_printf(text, "%s", open);
    write_routine(unit, text, &unit->run, "void " ABI_RUN "(size_t cudacell_times)");
    write_routine(unit, text, &unit->setup, "void " ABI_SETUP "()");
    write_expressions(unit, text);
    text_add_lines(text, "%s", close);
}
