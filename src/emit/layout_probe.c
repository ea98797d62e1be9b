// For `struct P { char c; int i; }`, each compiler is given
//
//     struct cudacell_layouts {
//         typedef struct P T;
//         static constexpr unsigned of_ID = sizeof(T) + alignof(T) * A + offsetof(T, c) * B + ...;
//     };
//     extern const unsigned cudacell_layout_ID = cudacell_layouts::of_ID;
//
// A class with private members names cudacell_layouts as its friend (rewriter.c).
#include "emit/layout_probe.h"

#include "emit/own_names.h"

typedef struct {
    const Unit *unit;
    bool is_host;
    Buf types, sum, answers;
    unsigned type_count;
} Prober;

static void add_offsets(Prober *prober, const Token *class_body);

// Returns the token after the member's declaration.
static const Token *add_member(Prober *prober, Tokens rest) {
    const Token *at = rest.begin;
    if (token_among(at, "public private protected") && token_is(at + 1, ":")) return at + 2;
    if (at->kind == TOKEN_PRAGMA || token_is(at, ";")) return at + 1;
    Specifiers specifiers = specifiers_parse(rest, (Context){0});
    unsigned takes_no_room =
        SPECIFIES_STATIC | SPECIFIES_TYPEDEF | SPECIFIES_FRIEND | SPECIFIES_TEMPLATE;
    bool is_data = !(specifiers.specifies & takes_no_room) && specifiers.has_type &&
                   !token_among(at, "using static_assert");
    for (at = specifiers.specifiers.end;; at++) {
        Declarator member = declarator_parse((Tokens){at, rest.end}, &specifiers, (Context){0});
        at = member.tokens.end;
        if (member.body) return at;
        bool has_offset = member.name && !member.parameters &&
                          !token_is(member.full_name.end, ":") &&
                          !tokens_find((Tokens){member.tokens.begin, member.name}, "& &&");
        if (is_data && has_offset)
            buf_printf(&prober->sum, " + offsetof(T%u, %.*s) * %uu", prober->type_count,
                       STR_ARG(member.name->text), (unsigned)str_hash(member.name->text, 0) | 1);
        if (is_data && !member.name && specifiers.class_body && !specifiers.class_name &&
            !token_is(specifiers.class_key, "enum"))
            add_offsets(prober, specifiers.class_body);
        if (at >= rest.end || !token_is(at, ",")) return skip_past_semicolon(at, rest.end);
    }
}

static void add_offsets(Prober *prober, const Token *class_body) {
    for (Tokens members = token_inside(class_body); members.begin < members.end;)
        members.begin = add_member(prober, members);
}

static void add_type(Prober *prober, Str spelling, const Item *definition) {
    buf_printf(&prober->types, "typedef %.*s T%u;\n",
               STR_ARG(own_names_apply_to_text(prober->unit, spelling)), ++prober->type_count);
    buf_printf(&prober->sum, " + sizeof(T%1$u) + alignof(T%1$u) * 1000003u", prober->type_count);
    add_offsets(prober, definition->specifiers.class_body);
}

static bool is_class(const Item *item) {
    return item->kind == ITEM_TYPE && item->specifiers.class_body && item->name.len &&
           !token_is(item->specifiers.class_key, "enum") && !item->coexists;
}

// NULL if it has specialisations, which may have other members.
static const Item *find_class_template(const Unit *unit, Str path, Str name) {
    const Item *found = NULL;
    vec_each (entry, &unit->entries) {
        const Item *item = entry->item;
        if (!str_equal(item->name, name) || item->is_forward || item->is_member) continue;
        if (!is_class(item) || !str_equal(item_path(item), path)) return NULL;
        found = item;
    }
    return found;
}

static void add_instances(Prober *prober, Tokens tokens) {
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        if (!token_opens_template(at + 1)) continue;
        const Token *first = at;
        while (token_is(first - 1, "::") && first[-2].kind == TOKEN_WORD)
            first -= 2;
        Buf spelling = {0};
        for (const Token *word = first; word < at; word++)
            buf_add(&spelling, word->text);
        const Item *definition = find_class_template(prober->unit, buf_str(&spelling), at->text);
        tokens_spell(&spelling, (Tokens){at, token_closer(at + 1) + 1});
        if (definition && !token_is(first - 1, "::"))
            add_type(prober, buf_str(&spelling), definition);
        buf_free(&spelling);
    }
}

static void add_spelled_instances(Prober *prober, Str text) {
    TokenVec tokens = {0};
    Failure failure = {0};
    tokens_append(&tokens, tokens_from_text(text, prober->unit->arena));
    if (brackets_pair(&tokens, &failure))
        add_instances(prober, tokens_freeze(&tokens, prober->unit->arena));
    failure_clear(&failure);
    vec_free(&tokens);
}

// A class, or the instances of templates that an alias, a device variable or a kernel's parameters
// name.
static void add_item(Prober *prober, const Item *item) {
    const Specifiers *written = &item->specifiers;
    if (item_specifies(item, SPECIFIES_TEMPLATE | SPECIFIES_SPECIALIZATION)) return;
    if (is_class(item)) {
        const Token *tag = written->class_name;
        if (!tag && item->declarator.tokens.end != item->declarator.tokens.begin + 1) return;
        add_type(prober,
                 arena_printf(prober->unit->arena, "%.*s %.*s%.*s",
                              STR_ARG(tag ? written->class_key->text : str_from("")),
                              STR_ARG(item_path(item)), STR_ARG(tag ? tag->text : item->name)),
                 item);
    } else if (item_path(item).len || item->coexists != item_is_kernel(item)) {
        return;
    } else if (item_is_kernel(item) && item->declarator.body) {
        add_instances(prober, token_inside(item->declarator.parameters));
    } else if (item->kind == ITEM_DEVICE_VARIABLE) {
        add_instances(prober, written->specifiers);
    } else if (item->kind == ITEM_TYPE && token_among(item->tokens.begin, "using typedef")) {
        add_instances(prober, item->tokens);
    }
}

// Of the types that were added since the last answer.
static void add_answer(Prober *prober, uint64_t id) {
    if (!prober->sum.len) return;
    buf_printf(&prober->types, "static constexpr unsigned of_%lx = unsigned(%s) >> 1;\n", id,
               prober->sum.data);
    buf_truncate(&prober->sum, 0);
    buf_printf(&prober->answers, "%1$s unsigned " ABI_LAYOUT "%2$lx = " ABI_LAYOUTS "::of_%2$lx;\n",
               prober->is_host ? "extern const" : "__device__", id);
}

static void finish(Prober *prober, CompilerInput *input) {
    if (prober->answers.len)
        buf_printf(&input->code,
                   "\n#line 1 \"" ABI_LAYOUTS "\"\n%sstruct " ABI_LAYOUTS " {\n%s};\n%s",
                   prober->is_host ? "#pragma GCC diagnostic ignored \"-Winvalid-offsetof\"\n" : "",
                   prober->types.data, prober->answers.data);
    buf_free(&prober->answers);
    buf_free(&prober->types);
    buf_free(&prober->sum);
}

bool emit_layout_probe(const Unit *unit, const Unit *host, Str instances, CompilerInput *input) {
    Map on_host = {0};
    bool meets_device = false;
    vec_each (entry, &host->entries) {
        const Item *item = entry->item;
        meets_device |= item_is_kernel(item) || item->kind == ITEM_DEVICE_VARIABLE;
        if (item->key.len && !item->is_forward) map_put(&on_host, item->key, item);
    }
    Prober prober = {.unit = unit, .is_host = unit == host};
    vec_each (entry, &unit->entries) {
        const Item *item = entry->item;
        if (!meets_device || entry->kind != ENTRY_DEFINITION || !map_get(&on_host, item->key))
            continue;
        add_item(&prober, item);
        if (prober.sum.len) map_put(&on_host, item->key, NULL);
        add_answer(&prober, item->id);
    }
    if (instances.len) add_spelled_instances(&prober, instances);
    bool has_instances = prober.sum.len;
    add_answer(&prober, LAYOUT_OF_INSTANCES);
    finish(&prober, input);
    map_free(&on_host);
    return has_instances;
}
