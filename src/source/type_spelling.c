// A type is spelled from the inside out: its base, and then each step that derives it. So
// `const unsigned *rows[4]` is "unsigned const*[4]", and an alias is replaced by appending to what
// it stands for. A name that is not the notebook's stays as it was written.
#include "source/type_spelling.h"

enum { DEPTH_LIMIT = 12 }; // of aliases and nested types; what is deeper stays as it was written

typedef struct {
    Buf text;
    size_t last_step;           // its offset in `text`
    bool is_const, is_volatile; // not yet in `text`
    bool drops_const;
} Type;

static const char *const system_aliases[][2] = {
    {"size_t uint64_t uintptr_t ulong", "unsigned long "},
    {"int64_t ptrdiff_t ssize_t intptr_t", "long "},
    {"uint32_t uint", "unsigned "},
    {"int32_t", "int "},
    {"uint16_t ushort", "unsigned short "},
    {"int16_t", "short "},
    {"uint8_t", "unsigned char "},
    {"int8_t", "signed char "},
    {"half", "__half "},
    {"half2", "__half2 "},
    {"nv_bfloat16", "__nv_bfloat16 "},
};

static Speller deeper(const Speller *speller) {
    Speller inner = *speller;
    inner.depth++;
    return inner;
}

static ptrdiff_t parameter_position(const Speller *speller, const Token *word) {
    if (word->kind != TOKEN_WORD || token_among(word - 1, ". -> ::")) return -1;
    vec_each (parameter, &speller->parameters)
        if (str_equal(*parameter, word->text)) return parameter - speller->parameters.items;
    return -1;
}

static void write_qualifiers(Type *type) {
    if (type->is_const && !type->drops_const) buf_puts(&type->text, "const");
    if (type->is_volatile) buf_puts(&type->text, "volatile");
    type->is_const = type->is_volatile = false;
}

static void begin_step(Type *type) {
    write_qualifiers(type);
    type->last_step = type->text.len;
}

static bool take_qualifier(Type *type, const Token *at) {
    type->is_const |= token_is(at, "const");
    type->is_volatile |= token_is(at, "volatile");
    return token_among(at, "const volatile __restrict__ __restrict");
}

// Whether a template argument can be a type. A lone constant passes for one, which does no harm.
// But `N * M` must not, as M would be dropped for a parameter's name.
static bool is_type(const Speller *speller, Tokens argument) {
    Context context = {.is_parameter = true};
    Specifiers specifiers = specifiers_parse(argument, context);
    Declarator declarator =
        declarator_parse((Tokens){specifiers.specifiers.end, argument.end}, &specifiers, context);
    if (!specifiers.has_type || declarator.name || declarator.tokens.end != argument.end)
        return false;
    if (!declarator.initializer) return true;
    // `R(int)` is a function's type, and `f(n)` a call.
    const Token *result = specifiers.type_name;
    const Item *named = result ? speller->items.find(speller->items.context, result->text) : NULL;
    const Token *open = declarator.initializer;
    if (!token_is(open, "(") || token_skip(open) != argument.end) return false;
    for (Tokens list = token_inside(open); list.begin < list.end;) {
        Tokens element = take_list_element(&list);
        Specifiers first = specifiers_parse(element, context);
        const Token *after = first.specifiers.end;
        bool is_product = first.type_name && !first.specifies && token_among(after, "* &") &&
                          after[1].kind != TOKEN_PUNCTUATOR;
        if (!first.has_type || is_product ||
            (after < element.end && after->kind != TOKEN_WORD && !token_among(after, "* & && ...")))
            return false;
    }
    return !named || named->kind == ITEM_TYPE;
}

void spell_words(const Speller *speller, Buf *out, Tokens tokens) {
    Speller inner = deeper(speller);
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        ptrdiff_t position = parameter_position(speller, at);
        if (position >= 0) {
            buf_printf(out, "$%td ", position);
        } else if (!token_is(at, "typename")) {
            buf_add(out, at->text);
            if (at->kind != TOKEN_PUNCTUATOR && !token_is(at + 1, "::")) buf_putc(out, ' ');
        }
        if (!token_opens_template(at) || inner.depth > DEPTH_LIMIT) continue;
        for (Tokens list = token_inside(at); list.begin < list.end; buf_putc(out, ',')) {
            Tokens argument = take_list_element(&list);
            (is_type(speller, argument) ? spell_type : spell_words)(&inner, out, argument);
        }
        at = token_closer(at) - 1;
    }
}

static bool class_has_alias(const Item *owner, Str name) {
    for (const Token *at = owner->tokens.begin; at < owner->tokens.end; at++)
        if (str_equal(at->text, name) && token_among(at + 1, "= ; {")) return true;
    return false;
}

// The notebook's type that the name means, or NULL.
static const Item *find_type(const Speller *speller, Tokens name) {
    const Token *word = name.end - 1;
    if (word->kind != TOKEN_WORD || parameter_position(speller, name.begin) >= 0 ||
        (speller->owner && class_has_alias(speller->owner, word->text)))
        return NULL;
    const Item *item = items_look_up(speller->items, speller->scope, name);
    // A using-directive may have brought it here.
    if (!item && word == name.begin) item = speller->items.find(speller->items.context, word->text);
    return item && item->kind == ITEM_TYPE && !item->is_nameless ? item : NULL;
}

static void read_type(const Speller *speller, Tokens tokens, Type *type);

static bool read_alias(const Speller *speller, const Item *alias, Type *type) {
    Tokens meaning = {alias->tokens.begin, alias->tokens.end - 1};
    if (token_is(meaning.begin, "using"))
        meaning.begin += token_is(meaning.begin + 2, "=") ? 3 : 1;
    else if (!item_specifies(alias, SPECIFIES_TYPEDEF) || alias->specifiers.class_body ||
             alias->is_forward || alias->names.len != 1)
        return false;
    Speller there = {speller->items, alias->scope, .depth = speller->depth + 1};
    read_type(&there, meaning, type);
    return true;
}

static void read_own_name(const Speller *speller, const Item *item, const Token *word, Type *type) {
    if (speller->depth < DEPTH_LIMIT && read_alias(speller, item, type)) return;
    // `typedef struct tag {...} name` has two names for one type.
    const Token *tag =
        item->declarator.is_indirect || item->names.len > 2 ? NULL : item->specifiers.class_name;
    buf_printf(&type->text, "::%.*s%.*s ", STR_ARG(item_path(item)),
               STR_ARG((tag ? tag : word)->text));
}

static void read_name(const Speller *speller, Tokens name, Type *type) {
    // The notebook may know only its beginning, as in `Box<int>` or `Tile::Shape`.
    const Token *arguments = tokens_find(name, "<");
    for (const Token *end = arguments ? arguments : name.end; end > name.begin; end -= 2) {
        const Item *item = find_type(speller, (Tokens){name.begin, end});
        if (!item) continue;
        read_own_name(speller, item, end - 1, type);
        spell_words(speller, &type->text, (Tokens){end, name.end});
        return;
    }
    name.begin += token_is(name.begin, "::");
    // `using namespace std` may have made it needless.
    if (token_is(name.begin, "std") && name.begin + 2 < name.end) name.begin += 2;
    for (size_t i = 0; name.begin + 1 == name.end && i < countof(system_aliases); i++) {
        if (!token_among(name.begin, system_aliases[i][0])) continue;
        buf_puts(&type->text, system_aliases[i][1]);
        return;
    }
    spell_words(speller, &type->text, name);
}

// Their order is free, and `int` and `signed` are mostly implied.
static void read_builtin_words(Tokens specifiers, Type *type) {
    size_t start = type->text.len;
    if (tokens_find_outside(specifiers, "unsigned") < specifiers.end)
        buf_puts(&type->text, "unsigned ");
    if (tokens_find_outside(specifiers, "signed") < specifiers.end &&
        tokens_find_outside(specifiers, "char") < specifiers.end)
        buf_puts(&type->text, "signed ");
    bool has_any = false;
    for (const Token *at = specifiers.begin; at < specifiers.end; at += at->partner + 1) {
        has_any |= token_is_builtin_type(at);
        if (token_is_builtin_type(at) && !token_among(at, "int signed unsigned"))
            buf_printf(&type->text, "%.*s ", STR_ARG(at->text));
    }
    if (has_any && type->text.len == start) buf_puts(&type->text, "int ");
}

static void read_specifiers(const Speller *speller, const Specifiers *specifiers, Type *type) {
    Tokens words = specifiers->specifiers;
    const Token *type_name = specifiers->type_name;
    for (const Token *at = words.begin, *next; (at = skip_attributes(at)) < words.end; at = next) {
        const Token *last = NULL;
        next = token_is_builtin_type(at) || token_is_modifier(at) ? at : skip_name(at, &last);
        if (token_among(at, "decltype __decltype typeof __typeof __typeof__") &&
            token_is(at + 1, "(")) {
            next = token_skip(at + 1);
            if (token_is(next, "::")) next = skip_name(next, &last);
            spell_words(speller, &type->text, (Tokens){at, next});
        } else if (last && last == type_name) {
            read_name(speller, (Tokens){at, next}, type);
        }
        if (next == at) next = token_skip(at);
    }
    read_builtin_words(words, type);
    for (const Token *at = words.begin; at < words.end; at += at->partner + 1)
        take_qualifier(type, at);
}

// In `a[2][3]` the last bound is the first step.
static void read_suffixes(const Speller *speller, Tokens suffixes, Type *type) {
    const Token *open = skip_attributes(suffixes.begin);
    if (open >= suffixes.end || !token_among(open, "( [")) return;
    Speller inner = deeper(speller);
    Tokens after = {token_skip(open), suffixes.end};
    if (inner.depth <= DEPTH_LIMIT) read_suffixes(&inner, after, type);
    begin_step(type);
    if (token_is(open, "(") && inner.depth <= DEPTH_LIMIT)
        spell_parameters(&inner, &type->text, open, false);
    else
        spell_words(speller, &type->text, (Tokens){open, after.begin});
    if (inner.depth > DEPTH_LIMIT || token_is(open, "(")) spell_words(speller, &type->text, after);
}

static void read_declarator(const Speller *speller, Tokens tokens, Type *type) {
    const Token *at = tokens.begin;
    for (; (at = skip_attributes(at)) < tokens.end; at++) {
        if (take_qualifier(type, at)) continue;
        const Token *first = at, *star = skip_member_pointer(at);
        if (!token_among(star, "* & && ...")) break;
        at = star;
        if (!token_is(at, "...")) begin_step(type);
        spell_words(speller, &type->text, (Tokens){first, at + 1});
    }
    if (at >= tokens.end) return;
    bool is_nested = token_is(at, "(") && token_among(skip_member_pointer(at + 1), "* & &&");
    read_suffixes(speller,
                  (Tokens){is_nested || at->kind == TOKEN_WORD ? token_skip(at) : at, tokens.end},
                  type);
    if (is_nested) read_declarator(speller, token_inside(at), type);
}

static void read_type(const Speller *speller, Tokens tokens, Type *type) {
    Specifiers specifiers = specifiers_parse(tokens, (Context){.is_parameter = true});
    read_specifiers(speller, &specifiers, type);
    read_declarator(speller, (Tokens){specifiers.specifiers.end, tokens_find_outside(tokens, "=")},
                    type);
}

void spell_type(const Speller *speller, Buf *out, Tokens tokens) {
    Type type = {0};
    read_type(speller, tokens, &type);
    write_qualifiers(&type);
    buf_add(out, buf_str(&type.text));
    buf_free(&type.text);
}

void spell_parameters(const Speller *speller, Buf *out, const Token *open, bool drops_const) {
    buf_putc(out, '(');
    for (Tokens list = token_inside(open); list.begin < list.end;) {
        Type type = {.drops_const = drops_const};
        read_type(speller, take_list_element(&list), &type);
        char last_step = buf_text(&type.text)[type.last_step];
        if (last_step == '[') buf_truncate(&type.text, type.last_step);
        if (last_step == '[' || last_step == '(') {
            begin_step(&type);
            buf_putc(&type.text, '*');
        }
        if (!str_is(buf_str(&type.text), "void ")) buf_printf(out, "%s,", buf_text(&type.text));
        buf_free(&type.text);
    }
    buf_putc(out, ')');
}
