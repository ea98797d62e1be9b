#include "notebook/catalog.h"

#include "protocol/spelling.h"

enum { LONGEST_DECLARATION = 300 };

static void add(Catalog *catalog, CatalogEntry entry, Buf *declaration) {
    Buf clean = {0};
    hide_generated_names(&clean, str_slice(buf_str(declaration), 0, LONGEST_DECLARATION));
    if (declaration->len > LONGEST_DECLARATION) buf_puts(&clean, " ...");
    entry.name = arena_str(&catalog->arena, entry.name);
    entry.place = arena_str(&catalog->arena, entry.place);
    entry.declaration = arena_str(&catalog->arena, buf_str(&clean));
    vec_push(&catalog->entries, entry);
    buf_free(&clean);
    buf_free(declaration);
}

static const char *kind_of(const Item *item) {
    switch (item->kind) {
    case ITEM_FUNCTION: return item_is_kernel(item) ? "kernel" : "function";
    case ITEM_TYPE: return "type";
    case ITEM_CONSTANT: return "constant";
    case ITEM_DEVICE_VARIABLE: return "device variable";
    default: return "variable";
    }
}

static Str definition_of(Catalog *catalog, const Item *item, Str name, const Token *body) {
    if (item->kind == ITEM_TYPE && !str_equal(name, item->names.items[0])) return str_from("");
    Buf code = {0};
    tokens_spell(&code, body && item->kind != ITEM_TYPE ? (Tokens){item->tokens.begin, body}
                                                        : item->tokens);
    Str kept = item_path(item).len ? arena_printf(&catalog->arena, "namespace %.*s { %s; }",
                                                  STR_ARG(item->scope->name), buf_text(&code))
                                   : arena_printf(&catalog->arena, "%s;", buf_text(&code));
    buf_free(&code);
    return kept;
}

static void add_definitions(Catalog *catalog, const Notebook *notebook, Str name) {
    const Items *items = str_among(name, NAMELESS_ITEMS " " DIRECTIVE_ITEMS)
                             ? NULL
                             : notebook_find(notebook, SIDE_HOST, name);
    for (size_t i = 0; items && i < items->len; i++) {
        const Item *item = items->items[i];
        if (item->is_member || (item->is_forward && !vec_last(items)->is_forward) ||
            notebook_cell(notebook, item->age)->kind == CELL_ALIAS)
            continue;
        const Token *body =
            item->declarator.body ? item->declarator.body : item->specifiers.class_body;
        Buf declaration = {0};
        tokens_spell(&declaration,
                     (Tokens){item->tokens.begin, body ? body : item->tokens.end - 1});
        const Source *source = item->tokens.begin->source;
        add(catalog,
            (CatalogEntry){.name = name,
                           .kind = kind_of(item),
                           .place = str_from(source->name),
                           .from_header = source != notebook_cell(notebook, item->age)->span.source,
                           .definition = definition_of(catalog, item, name, body)},
            &declaration);
    }
}

static void add_macro(Catalog *catalog, const Notebook *notebook, Str name) {
    const Cell *owner = NULL;
    const Macro *macro = macros_latest(&notebook->macros[SIDE_HOST], name, &owner);
    if (!macro) return;
    Buf declaration = {0};
    buf_printf(&declaration, "#define %.*s%s", STR_ARG(name), macro->takes_arguments ? "(" : "");
    for (const Token *at = macro->parameters.begin; at < macro->parameters.end; at++)
        buf_printf(&declaration, "%s%.*s", at > macro->parameters.begin ? ", " : "",
                   STR_ARG(token_is(at, "__VA_ARGS__") ? str_from("...") : at->text));
    buf_puts(&declaration, macro->takes_arguments ? ") " : " ");
    tokens_spell(&declaration, macro->body);
    Str cell = owner->span.source->text;
    bool from_header = (uintptr_t)macro->name.data - (uintptr_t)cell.data >= cell.len;
    add(catalog,
        (CatalogEntry){.name = name,
                       .kind = "macro",
                       .place = str_from(owner->span.source->name),
                       .from_header = from_header,
                       .definition = str_from("")},
        &declaration);
}

static void add_variable(Catalog *catalog, const NotebookVariable *variable) {
    Buf declaration = {0};
    buf_printf(&declaration, "%s %s", variable->type.data, variable->name.data);
    // An array's bounds are spelled in its type, where a declaration cannot have them.
    int plain = (int)strcspn(variable->type.data, str_contains(variable->type, "<") ? "" : "[(");
    add(catalog,
        (CatalogEntry){.name = variable->name,
                       .kind = "variable",
                       .place = variable->cell_name,
                       .definition = arena_printf(&catalog->arena, "%.*s %s;", plain,
                                                  variable->type.data, variable->name.data)},
        &declaration);
}

static int by_name(const void *a, const void *b) {
    const CatalogEntry *x = a, *y = b;
    int order = strcmp(x->name.data, y->name.data);
    return order ? order : strcmp(x->declaration.data, y->declaration.data);
}

Catalog catalog_make(const Notebook *notebook) {
    Catalog catalog = {0};
    const Map *definitions = &notebook->definitions[SIDE_HOST].by_name,
              *macros = &notebook->macros[SIDE_HOST].entries;
    for (size_t i = 0; i < definitions->cap; i++)
        if (definitions->slots[i].value)
            add_definitions(&catalog, notebook, definitions->slots[i].key);
    for (size_t i = 0; i < macros->cap; i++)
        if (macros->slots[i].value) add_macro(&catalog, notebook, macros->slots[i].key);
    for (size_t i = 0; i < notebook->variables.cap; i++) {
        const NotebookVariable *variable = notebook->variables.slots[i].value;
        if (variable && variable->state == VARIABLE_LIVE) add_variable(&catalog, variable);
    }
    if (catalog.entries.len)
        qsort(catalog.entries.items, catalog.entries.len, sizeof(CatalogEntry), by_name);
    return catalog;
}

void catalog_free(Catalog *catalog) {
    vec_free(&catalog->entries);
    arena_free(&catalog->arena);
}
