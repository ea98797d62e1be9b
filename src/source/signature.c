// Two spellings of one signature must come out equal, or a redefinition would be taken for an
// overload: `const unsigned n, float x[]` is `unsigned int, float *__restrict__ data`.
#include "source/item.h"

enum { ALIAS_DEPTH_LIMIT = 8 };

typedef struct {
    EarlierItems items;
    Strs template_parameters;
    bool ignore_const;
} Speller;

typedef struct {
    Buf base, derived; // `const float`, and the `*` after it
    bool is_const, is_unsigned, is_signed;
} Type;

// Each meaning as it is spelled here: + for unsigned, and nothing for int.
static const char *const system_aliases[][2] = {
    {"size_t uint64_t uintptr_t ulong", "+long"},
    {"int64_t ptrdiff_t ssize_t intptr_t", "long"},
    {"uint32_t uint", "+"},
    {"int32_t", ""},
    {"uint16_t ushort", "+short"},
    {"int16_t", "short"},
    {"uint8_t", "+char"},
    {"half", "__half"},
};

static void add_word(const Speller *speller, Buf *out, const Token *token) {
    for (size_t i = 0; i < speller->template_parameters.len; i++) {
        if (!str_equal(speller->template_parameters.items[i], token->text)) continue;
        buf_printf(out, "$%zu", i);
        return;
    }
    buf_add(out, token->text);
}

static void read_type(const Speller *speller, Tokens tokens, Type *type, int depth);

static bool read_alias(const Speller *speller, const Token *word, Type *type, int depth) {
    vec_each (parameter, &speller->template_parameters)
        if (str_equal(*parameter, word->text)) return false;
    const Item *item = speller->items.find(speller->items.context, word->text);
    for (size_t i = 0; !item && i < countof(system_aliases); i++) {
        if (!token_among(word, system_aliases[i][0])) continue;
        const char *meaning = system_aliases[i][1];
        type->is_unsigned = *meaning == '+';
        buf_puts(&type->base, meaning + type->is_unsigned);
        return true;
    }
    if (!item || item->kind != ITEM_TYPE || item->specifiers.class_key || depth > ALIAS_DEPTH_LIMIT)
        return false;
    Tokens meaning = {item->tokens.begin, item->tokens.end - 1};
    if (token_is(meaning.begin, "using") && token_is(meaning.begin + 2, "="))
        meaning.begin += 3;
    else if (!token_is(meaning.begin, "typedef") || item->names.len != 1)
        return false;
    read_type(speller, meaning, type, depth + 1);
    return true;
}

static void read_specifiers(const Speller *speller, const Specifiers *specifiers, Type *type,
                            int depth) {
    static const char silent[] =
        "int typedef struct class enum typename register std :: __grid_constant__";
    const Token *at = specifiers->templates.begin, *arguments_end = at;
    for (; (at = skip_attributes(at)) < specifiers->specifiers.end; at++) {
        if (token_among(at, silent)) continue;
        if (at >= arguments_end && token_opens_template(at)) arguments_end = token_closer(at);
        // The const of span<const float> belongs to the argument, and keeps its place.
        bool is_own = at >= arguments_end;
        if (is_own && token_is(at, "const"))
            type->is_const = true;
        else if (is_own && token_is(at, "unsigned"))
            type->is_unsigned = true;
        else if (is_own && token_is(at, "signed"))
            type->is_signed = true;
        else if (at != specifiers->type_name || !read_alias(speller, at, type, depth))
            add_word(speller, &type->base, at);
    }
}

static void read_type(const Speller *speller, Tokens tokens, Type *type, int depth) {
    Context context = {.is_parameter = true};
    Specifiers specifiers = specifiers_parse(tokens, context);
    Declarator declarator =
        declarator_parse((Tokens){specifiers.specifiers.end, tokens.end}, &specifiers, context);
    read_specifiers(speller, &specifiers, type, depth);
    const Token *end = declarator.initializer && token_is(declarator.initializer, "=")
                           ? declarator.initializer
                           : tokens.end;
    for (const Token *at = declarator.tokens.begin; at < end; at++) {
        if (at == declarator.name || token_among(at, "__restrict__ __restrict const ( )")) continue;
        bool decays = at == declarator.full_name.end && token_is(at, "[");
        if (decays)
            buf_putc(&type->derived, '*');
        else
            add_word(speller, &type->derived, at);
        if (decays) at = token_closer(at);
    }
}

static void spell_parameter(const Speller *speller, Buf *out, Tokens tokens) {
    Type type = {0};
    read_type(speller, tokens, &type, 0);
    if (type.is_const && type.derived.len && !speller->ignore_const) buf_puts(out, "const ");
    if (type.is_unsigned) buf_puts(out, "unsigned ");
    if (type.is_signed && str_is(buf_str(&type.base), "char")) buf_puts(out, "signed ");
    if (type.derived.len || !str_is(buf_str(&type.base), "void"))
        buf_printf(out, "%s%s,", buf_text(&type.base), buf_text(&type.derived));
    buf_free(&type.base);
    buf_free(&type.derived);
}

// The concept in a template parameter such as `std::integral T`, or NULL.
static const Token *find_concept(const Speller *speller, Tokens parameter) {
    const Token *word = specifiers_parse(parameter, (Context){.is_parameter = true}).type_name;
    if (!word || token_is_system_scalar(word)) return NULL;
    const Item *item = speller->items.find(speller->items.context, word->text);
    return !item || tokens_find(item->tokens, "concept") ? word : NULL;
}

static void spell_template_head(Speller *speller, Buf *out, Tokens head) {
    const Token *open = tokens_find(head, "<");
    if (!open || !open->partner) return;
    for (Tokens list = token_inside(open); list.begin < list.end;) {
        Tokens parameter = take_list_element(&list);
        const Token *name = tokens_find_outside(parameter, "=") - 1;
        vec_push(&speller->template_parameters,
                 name > parameter.begin && name->kind == TOKEN_WORD ? name->text : str_from(""));
        bool is_type = token_among(parameter.begin, "class typename template");
        const Token *concept = is_type ? NULL : find_concept(speller, parameter);
        if (concept) add_word(speller, out, concept);
        buf_puts(out, is_type || concept ? "type," : "value,");
    }
}

static void spell_words(const Speller *speller, Buf *out, Tokens tokens) {
    for (const Token *at = tokens.begin; at < tokens.end; at++)
        add_word(speller, out, at);
}

// Constrained templates can differ in nothing but their constraints.
static void spell_if_constraint(const Speller *speller, Buf *out, Tokens tokens) {
    if (tokens_find(tokens, "enable_if enable_if_t requires")) spell_words(speller, out, tokens);
}

void signature_spell(Buf *out, const Item *function, EarlierItems items) {
    // A kernel whose pointers became const replaces the old one, which would go on winning calls.
    Speller speller = {.items = items, .ignore_const = item_is_kernel(function)};
    const Declarator *declarator = &function->declarator;
    Buf head = {0};
    spell_template_head(&speller, &head, function->specifiers.templates);
    spell_words(&speller, out, declarator->full_name);
    buf_printf(out, "<%s>(", buf_text(&head));
    for (Tokens list = token_inside(declarator->parameters); list.begin < list.end;)
        spell_parameter(&speller, out, take_list_element(&list));
    for (const Token *at = token_skip(declarator->parameters); token_among(at, "const & &&"); at++)
        buf_add(out, at->text);
    const Token *head_end = declarator->body          ? declarator->body
                            : declarator->initializer ? declarator->initializer
                                                      : declarator->tokens.end;
    spell_if_constraint(&speller, out,
                        (Tokens){function->tokens.begin, declarator->full_name.begin});
    spell_if_constraint(&speller, out, (Tokens){token_skip(declarator->parameters), head_end});
    buf_free(&head);
    vec_free(&speller.template_parameters);
}
