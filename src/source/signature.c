// Two spellings of one signature must come out equal, or a redefinition would be taken for an
// overload: `const unsigned n, float x[]` is `unsigned int, float *__restrict__ data`. And two that
// C++ can tell apart must differ, or the later would push out the earlier.
#include "source/type_spelling.h"

static const Token *parameter_name(Tokens parameter) {
    Context context = {.is_parameter = true};
    Specifiers specifiers = specifiers_parse(parameter, context);
    return declarator_parse((Tokens){specifiers.specifiers.end, parameter.end}, &specifiers,
                            context)
        .name;
}

static void add_parameter(Speller *speller, const Token *name) {
    vec_push(&speller->parameters, name && name->kind == TOKEN_WORD ? name->text : str_from(""));
}

// `class T` or `typename...`, as opposed to `typename T::type N`.
static bool declares_type(Tokens parameter) {
    if (token_is(parameter.begin, "template")) return true;
    const Token *name = parameter.begin + 1 + token_is(parameter.begin + 1, "...");
    return token_among(parameter.begin, "class typename") && name + 1 >= parameter.end;
}

static void spell_template_parameter(Speller *speller, Buf *out, Tokens parameter) {
    parameter.end = tokens_find_outside(parameter, "=");
    const Token *last = parameter.end - 1;
    Buf type = {0};
    if (declares_type(parameter)) {
        buf_puts(&type, token_is(parameter.begin, "template") ? "template" : "class");
        if (tokens_find_outside(parameter, "...") < parameter.end) buf_puts(&type, "...");
        add_parameter(speller, token_among(last, "class typename") ? NULL : last);
    } else {
        spell_type(speller, &type, parameter);
        add_parameter(speller, parameter_name(parameter));
    }
    // No call could choose between `template <int>` and `template <size_t>`, so one is an edit.
    bool is_integer = true;
    for (Str rest = buf_str(&type); rest.len;)
        is_integer &= str_among(str_cut(&rest, ' '), "bool char short int long signed unsigned");
    buf_printf(out, "%s,", is_integer ? "int" : buf_text(&type));
    buf_free(&type);
}

static void spell_template_heads(Speller *speller, Buf *out, Tokens heads) {
    for (const Token *at = heads.begin; at < heads.end; at++) {
        if (!token_is(at, "template")) continue;
        // An instantiation is `template` alone; it and a specialisation exclude each other.
        buf_putc(out, '<');
        if (!token_opens_template(at + 1)) continue;
        for (Tokens list = token_inside(at + 1); list.begin < list.end;)
            spell_template_parameter(speller, out, take_list_element(&list));
        const Token *clause = token_closer(at + 1) + 1;
        spell_words(speller, out, (Tokens){clause, skip_requires_clause(clause)});
        at = skip_requires_clause(clause) - 1;
    }
}

// Templates can differ in nothing but a result type that fails for some arguments. Any other
// change of the result is an edit.
static bool may_fail_to_substitute(const Speller *speller, Tokens type) {
    for (const Token *at = type.begin; at < type.end; at++) {
        if (token_among(at, "typename enable_if enable_if_t void_t invoke_result_t") ||
            (token_is(at, "decltype") && !token_is(at + 2, "auto")))
            return true;
        const Item *named = at->kind == TOKEN_WORD && token_opens_template(at + 1)
                                ? speller->items.find(speller->items.context, at->text)
                                : NULL;
        if (named && named->kind == ITEM_TYPE && !named->specifiers.class_key &&
            tokens_find(named->tokens, "enable_if enable_if_t void_t decltype"))
            return true;
    }
    return false;
}

// From the parameters to the body.
static void spell_function(Speller *speller, Buf *out, const Item *function) {
    const Declarator *declarator = &function->declarator;
    for (Tokens list = token_inside(declarator->parameters); list.begin < list.end;) {
        const Token *name = parameter_name(take_list_element(&list));
        // `f(Point Point)` still takes a Point.
        bool hides_type = name && str_equal(name->text, name[-1].text);
        if (item_specifies(function, SPECIFIES_TEMPLATE))
            add_parameter(speller, hides_type ? NULL : name);
    }
    // A kernel whose pointers became const replaces the old one, which would go on winning calls.
    spell_parameters(speller, out, declarator->parameters, item_is_kernel(function));
    Tokens tail = {token_skip(declarator->parameters), declarator->body ? declarator->body
                                                       : declarator->initializer
                                                           ? declarator->initializer
                                                           : declarator->tokens.end};
    for (const Token *at = tail.begin; token_among(at, "const volatile & &&"); at++)
        buf_add(out, at->text);
    const Token *clause = tokens_find_outside(tail, "requires"),
                *arrow = tokens_find_outside((Tokens){tail.begin, clause}, "->");
    Tokens result = arrow < clause ? (Tokens){arrow + 1, clause}
                                   : (Tokens){function->specifiers.specifiers.begin,
                                              declarator->full_name.begin};
    if (item_specifies(function, SPECIFIES_TEMPLATE) && may_fail_to_substitute(speller, result))
        spell_type(speller, out, result);
    spell_words(speller, out, (Tokens){clause, tail.end});
}

void signature_spell(Buf *out, const Item *item, Tokens full_name, EarlierItems items) {
    Speller speller = {items, item->scope,
                       .owner = item->is_member ? items.find(items.context, item->name) : NULL};
    Buf heads = {0};
    spell_template_heads(&speller, &heads, item->specifiers.templates);
    full_name.begin += token_is(full_name.begin, "::");
    spell_words(&speller, out, full_name);
    buf_add(out, buf_str(&heads));
    if (item->declarator.parameters) spell_function(&speller, out, item);
    buf_free(&heads);
    vec_free(&speller.parameters);
}
