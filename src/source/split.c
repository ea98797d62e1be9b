// Cuts preprocessed tokens into items. `int a, *b;` becomes two, so that each name can be redefined
// alone, and namespaces dissolve into a scope that each of their items carries.
#include "source/item.h"

#include "base/map.h"

typedef struct {
    Arena *arena;
    Source *cell;
    EarlierItems earlier;
    Items items;
    Map latest; // name to Item
    const Scope *scope;
    unsigned pack;
    Vec(unsigned) pushed_packs;
    Names names;
} Splitter;

static const char pure_functions[] =
    "sizeof alignof decltype static_cast min max abs fabs sqrt sqrtf cbrt pow powf exp expf log "
    "logf log2 sin sinf cos cosf tan atan atanf atan2 acos acosf asin floor ceil round lowest "
    "epsilon infinity array";

static const Item *find_item(void *context, Str name) {
    Splitter *splitter = context;
    const Item *item = map_get(&splitter->latest, name);
    return item ? item : splitter->earlier.find(splitter->earlier.context, name);
}

static bool is_enum(const Item *item) {
    return item->specifiers.class_key && token_is(item->specifiers.class_key, "enum");
}

static NameKind kind_of(void *context, Str name) {
    const Item *item = find_item(context, name);
    if (!item || (item->kind == ITEM_TYPE && item->coexists && !item->specifiers.class_key))
        return NAME_UNKNOWN;
    if (item->kind != ITEM_TYPE) return NAME_VALUE;
    const Token *tag = item->specifiers.class_name;
    bool names_type = (tag && str_equal(tag->text, name)) ||
                      (item->declarator.name && str_equal(item->declarator.name->text, name));
    return is_enum(item) && !names_type ? NAME_VALUE : NAME_TYPE;
}

static Item *new_item(Splitter *splitter, ItemKind kind, Tokens tokens) {
    Item *item = arena_alloc(splitter->arena, sizeof *item);
    *item = (Item){.kind = kind,
                   .tokens = tokens,
                   .scope = splitter->scope,
                   .pack = splitter->pack,
                   .arena = splitter->arena};
    return item;
}

static void add_name(Item *item, const Token *word) {
    if (!word || word->kind != TOKEN_WORD) return;
    if (!item->names.len) item->name = word->text;
    vec_push(&item->names, word->text);
}

void item_set_key(Item *item, Str key) {
    item->key = arena_str(item->arena, key);
    // The 48 bits that a label has room for.
    item->id = item->kind == ITEM_STATEMENT ? 0 : str_hash(key, item->is_forward) >> 16;
}

// `identity` tells it from others of its name; NULL when the name is enough.
static void keep_item(Splitter *splitter, Item *item, const Tokens *identity) {
    Buf key = {0};
    buf_add(&key, item_path(item));
    if (item->kind == ITEM_FUNCTION)
        signature_spell(&key, item, (EarlierItems){.context = splitter, .find = find_item});
    else if (!identity)
        buf_add(&key, item->name);
    else
        for (const Token *at = identity->begin; at < identity->end; at++)
            buf_add(&key, at->text);
    item_set_key(item, buf_str(&key));
    buf_free(&key);
    vec_push(&splitter->items, item);
    if (item->is_member) return;
    vec_each (name, &item->names)
        map_put(&splitter->latest, *name, item);
}

static const Token *skip_statement_heads(const Token *at, const Token *end, size_t *open_ifs,
                                         size_t *open_dos) {
    for (;;) {
        const Token *condition = at + 1 + (at < end && token_is(at + 1, "constexpr"));
        if (at < end && token_among(at, "if for while switch") && token_is(condition, "(")) {
            *open_ifs += token_is(at, "if");
            at = token_skip(condition);
        } else if (at < end && (at->kind == TOKEN_PRAGMA || token_among(at, "do try"))) {
            *open_dos += token_is(at++, "do");
        } else {
            return at;
        }
    }
}

static const Token *statement_end(const Token *at, const Token *end) {
    size_t open_ifs = 0, open_dos = 0;
    for (;;) {
        at = skip_statement_heads(at, end, &open_ifs, &open_dos);
        at = at < end && token_is(at, "{") ? token_skip(at) : skip_past_semicolon(at, end);
        for (; at < end && open_dos && token_is(at, "while"); open_dos--)
            at = skip_past_semicolon(at, end);
        if (at < end && token_is(at, "catch") && token_is(at + 1, "("))
            at = token_skip(at + 1);
        else if (at < end && open_ifs && token_is(at, "else"))
            open_ifs--, at++;
        else
            return at;
    }
}

static const Token *split_statement(Splitter *splitter, Tokens rest) {
    Item *item = new_item(splitter, ITEM_STATEMENT,
                          (Tokens){rest.begin, statement_end(rest.begin, rest.end)});
    item->shows_value = !token_is(item->tokens.end - 1, ";") && rest.begin->kind != TOKEN_PRAGMA &&
                        !token_among(rest.begin, "{ if else for while do switch try return throw");
    keep_item(splitter, item, NULL);
    return item->tokens.end;
}

static void append_made(TokenVec *out, Token place, TokenKind kind, Str text) {
    vec_push(out, (Token){.text = text,
                          .source = place.source,
                          .offset = place.offset,
                          .kind = kind,
                          .spaced = kind == TOKEN_WORD});
}

// An item of the joined tokens and a semicolon, with its outline read afresh.
static Item *joined_item(Splitter *splitter, TokenVec *tokens, bool is_whole) {
    if (!is_whole) append_made(tokens, vec_last(tokens), TOKEN_PUNCTUATOR, str_from(";"));
    Item *item = new_item(splitter, ITEM_TYPE, tokens_freeze(tokens, splitter->arena));
    Context context = {.names = &splitter->names};
    item->specifiers = specifiers_parse(item->tokens, context);
    item->declarator = declarator_parse((Tokens){item->specifiers.specifiers.end, item->tokens.end},
                                        &item->specifiers, context);
    return item;
}

static void add_class_names(Item *item) {
    const Specifiers *specifiers = &item->specifiers;
    add_name(item, specifiers->class_name);
    if (!is_enum(item) || !specifiers->class_body ||
        token_among(specifiers->class_key + 1, "class struct"))
        return;
    for (Tokens list = token_inside(specifiers->class_body); list.begin < list.end;)
        add_name(item, take_list_element(&list).begin);
}

// Settles how a qualified name is reached: through its class, or through what it specialises for.
static void name_after(Splitter *splitter, Item *item, Tokens full_name, const Token *last) {
    const Token *owner = NULL;
    for (const Token *at = full_name.begin; at < last; at += at->partner + 1)
        if (at->kind == TOKEN_WORD && kind_of(splitter, at->text) == NAME_TYPE) owner = at;
    bool specializes = token_opens_template(last + 1) ||
                       item_specifies(item, SPECIFIES_SPECIALIZATION | SPECIFIES_INSTANTIATION);
    item->is_member = owner != NULL;
    item->is_nameless =
        !owner && (token_is(last, "operator") || (specializes && !find_item(splitter, last->text)));
    item->coexists = owner || specializes || item->kind == ITEM_FUNCTION;
    add_name(item, owner ? owner : last);
}

static void keep_class(Splitter *splitter, Item *item) {
    const Token *tag = item->specifiers.class_name, *last = NULL, *first = tag;
    item->is_forward =
        !item->specifiers.class_body && !item_specifies(item, SPECIFIES_INSTANTIATION);
    while (first && token_is(first - 1, "::") && first[-2].kind == TOKEN_WORD)
        first -= 2;
    Tokens full_name = {first, first ? skip_name(first, &last) : NULL};
    if (tag && !is_enum(item))
        name_after(splitter, item, full_name, tag);
    else
        add_class_names(item);
    keep_item(splitter, item, item->coexists ? &full_name : NULL);
}

// Whether what follows a type's name makes an object and calls it: `{}()` or `().next()`.
static bool calls_temporary(const Token *at) {
    if (!token_among(at, "( {")) return false;
    const Token *after = token_skip(at);
    return token_is(after, "(") || (token_is(after, ".") && token_is(after + 2, "("));
}

static bool is_constant_word(Splitter *splitter, const Token *word) {
    const Item *item = find_item(splitter, word->text);
    const Token *next = token_opens_template(word + 1) ? token_closer(word + 1) + 1 : word + 1;
    if (item && item->kind == ITEM_TYPE)
        return !item->specifiers.class_body || !calls_temporary(next) ||
               tokens_find(item->tokens, "constexpr consteval");
    if (item) return item->kind == ITEM_CONSTANT || item_specifies(item, SPECIFIES_CONSTEXPR);
    if (token_is(next, "(") || calls_temporary(next))
        return token_among(word, pure_functions) ||
               (token_is(word - 1, "::") && token_is(word - 2, ">")) ||
               token_is_builtin_type(word) || token_is_system_scalar(word);
    return !token_is(word, "new");
}

// Only a guess, which the compiler checks (engine/corrections.c).
static bool is_known_at_compile_time(Splitter *splitter, Str name, Tokens initializer) {
    for (const Token *at = initializer.begin; at < initializer.end; at++) {
        if (at->kind != TOKEN_WORD || token_among(at - 1, ". ->")) continue;
        // `const float dt = dt / 2` reads the older one, once.
        if (str_equal(at->text, name) && !token_is(at - 1, "::")) return false;
        if (token_among(at, "sizeof alignof") && token_is(at + 1, "("))
            at = token_closer(at + 1);
        else if (!is_constant_word(splitter, at))
            return false;
    }
    return true;
}

static bool has_scalar_type(Splitter *splitter, const Item *item) {
    const Token *type = item->specifiers.type_name, *value = item->declarator.initializer + 1;
    if (item_specifies(item, SPECIFIES_AUTO))
        return !token_is(value, "[") && !tokens_find((Tokens){value, item->tokens.end}, "{ ::");
    if (!type) return true;
    const Item *named = find_item(splitter, type->text);
    return named ? is_enum(named) ||
                       (!named->specifiers.class_key && !tokens_find(named->tokens, "<"))
                 : token_is_system_scalar(type);
}

static ItemKind variable_kind(Splitter *splitter, const Item *item) {
    const Declarator *declarator = &item->declarator;
    if (item_specifies(item, SPECIFIES_CONSTEXPR | SPECIFIES_SHARED | SPECIFIES_TEMPLATE |
                                 SPECIFIES_SPECIALIZATION))
        return ITEM_CONSTANT;
    bool is_const = declarator->is_indirect ? declarator->is_const_pointer
                                            : item_specifies(item, SPECIFIES_CONST);
    // A `__device__ const int` is folded into code like any other constant.
    bool is_number = !item->specifiers.type_name && !declarator->is_indirect &&
                     declarator->initializer == declarator->full_name.end;
    if (item_specifies(item, SPECIFIES_DEVICE_STORAGE))
        return is_const && is_number ? ITEM_CONSTANT : ITEM_DEVICE_VARIABLE;
    if (is_const && declarator->initializer && has_scalar_type(splitter, item) &&
        is_known_at_compile_time(splitter, declarator->name->text,
                                 (Tokens){declarator->initializer, item->tokens.end}))
        return ITEM_CONSTANT;
    bool in_cell = declarator->name->source == splitter->cell && !item->scope;
    bool qualified = declarator->full_name.begin != declarator->name;
    bool per_thread = tokens_find(item->specifiers.specifiers, "thread_local __thread");
    if (!in_cell || qualified || per_thread || item_specifies(item, SPECIFIES_EXTERN))
        return ITEM_GLOBAL;
    return ITEM_VARIABLE;
}

static void keep_declared(Splitter *splitter, Item *item) {
    const Declarator *declarator = &item->declarator;
    if (!declarator->name) {
        item->kind = ITEM_STATEMENT;
    } else if (token_is(declarator->name, "[")) {
        item->kind = variable_kind(splitter, item) == ITEM_GLOBAL ? ITEM_GLOBAL : ITEM_VARIABLE;
        for (const Token *at = declarator->name; at < declarator->full_name.end; at++)
            add_name(item, at);
    } else {
        item->kind = declarator->parameters ? ITEM_FUNCTION : variable_kind(splitter, item);
        item->is_forward = !declarator->body && !declarator->initializer &&
                           (declarator->parameters || (item_specifies(item, SPECIFIES_EXTERN) &&
                                                       !item_specifies(item, SPECIFIES_SHARED)));
        name_after(splitter, item, declarator->full_name, declarator->name);
    }
    keep_item(splitter, item, item->coexists ? &declarator->full_name : NULL);
}

// The specifiers to repeat for each declarator. A class that they define becomes an item first.
static TokenVec shared_specifiers(Splitter *splitter, const Specifiers *specifiers,
                                  const Token *first_name) {
    TokenVec shared = {0}, definition = {0};
    const Token *key = specifiers->class_key, *body = specifiers->class_body;
    tokens_append(&shared,
                  (Tokens){specifiers->templates.begin, body ? key : specifiers->specifiers.end});
    if (!body) return shared;
    Str tag = specifiers->class_name
                  ? specifiers->class_name->text
                  : arena_printf(splitter->arena, "type_of_%.*s", STR_ARG(first_name->text));
    tokens_append(&definition, (Tokens){key, body});
    if (!specifiers->class_name) append_made(&definition, *key, TOKEN_WORD, tag);
    tokens_append(&definition, (Tokens){body, token_skip(body)});
    keep_class(splitter, joined_item(splitter, &definition, false));
    append_made(&shared, *key, TOKEN_WORD, tag);
    tokens_append(&shared, (Tokens){token_skip(body), specifiers->specifiers.end});
    return shared;
}

typedef Vec(Declarator) Declarators;

static void keep_declaration(Splitter *splitter, const Specifiers *specifiers,
                             const Declarators *declarators) {
    TokenVec tokens = {0};
    if (!declarators->items[0].name || (specifiers->specifies & SPECIFIES_TYPEDEF)) {
        tokens_append(&tokens,
                      (Tokens){specifiers->templates.begin, vec_last(declarators).tokens.end});
        Item *item = joined_item(splitter, &tokens, false);
        if (!declarators->items[0].name) {
            keep_class(splitter, item);
            return;
        }
        vec_each (declarator, declarators)
            add_name(item, declarator->name);
        if (specifiers->class_body) add_class_names(item);
        item->is_forward = specifiers->class_name && !specifiers->class_body &&
                           str_equal(specifiers->class_name->text, item->name);
        keep_item(splitter, item, NULL);
        return;
    }
    TokenVec shared = shared_specifiers(splitter, specifiers, declarators->items[0].name);
    vec_each (declarator, declarators) {
        vec_each (token, &shared)
            vec_push(&tokens, *token);
        tokens_append(&tokens, declarator->tokens);
        keep_declared(splitter, joined_item(splitter, &tokens, declarator->body));
    }
    vec_free(&shared);
}

// Returns the token after the declaration, or NULL if this is none.
static const Token *split_declaration(Splitter *splitter, Tokens rest) {
    Context context = {.names = &splitter->names};
    Specifiers specifiers = specifiers_parse(rest, context);
    Declarators declarators = {0};
    const Token *at = specifiers.specifiers.end;
    do {
        vec_push(&declarators, declarator_parse((Tokens){at + (declarators.len > 0), rest.end},
                                                &specifiers, context));
        at = vec_last(&declarators).tokens.end;
    } while (at < rest.end && token_is(at, ",") && vec_last(&declarators).name &&
             !vec_last(&declarators).body);
    const Declarator *last = &vec_last(&declarators);
    bool is_class =
        specifiers.class_key && declarators.len == 1 && last->tokens.begin == last->tokens.end;
    bool is_special_member = last->body && last->name > last->full_name.begin;
    bool named = last->name && (specifiers.has_type || is_special_member ||
                                (last->parameters && specifiers.specifies));
    // The last ; of a cell may be missing, but `M_PI * r` is then a value to show.
    bool ends = last->body ||
                (at < rest.end ? token_is(at, ";")
                               : !last->is_indirect || last->initializer || !specifiers.type_name);
    bool declares = (is_class || named) && ends;
    if (declares) keep_declaration(splitter, &specifiers, &declarators);
    vec_free(&declarators);
    return declares ? at : NULL;
}

// Aliases, using-declarations, concepts and assertions. NULL if this is none of them.
static const Token *split_named_by_keyword(Splitter *splitter, Tokens rest) {
    Specifiers specifiers = specifiers_parse((Tokens){rest.begin, rest.begin}, (Context){0});
    const Token *keyword = specifiers.templates.end, *last = NULL;
    if (!token_among(keyword, "using namespace concept static_assert")) return NULL;
    const Token *end = skip_past_semicolon(keyword, rest.end);
    TokenVec tokens = {0};
    tokens_append(&tokens, (Tokens){rest.begin, end});
    if (!token_is(end - 1, ";")) append_made(&tokens, end[-1], TOKEN_PUNCTUATOR, str_from(";"));
    ItemKind kind = token_is(keyword, "static_assert")   ? ITEM_ASSERTION
                    : token_is(keyword + 1, "namespace") ? ITEM_DIRECTIVE
                                                         : ITEM_TYPE;
    Item *item = new_item(splitter, kind, tokens_freeze(&tokens, splitter->arena));
    if (kind == ITEM_TYPE)
        item->coexists = !token_is(skip_attributes(skip_name(keyword + 1, &last)), "=");
    add_name(item, last);
    keep_item(splitter, item, kind != ITEM_TYPE || item->coexists ? &item->tokens : NULL);
    return end;
}

static void enter_scope(Splitter *splitter, const char *keyword, Str name) {
    Str outer = splitter->scope ? splitter->scope->path : str_from("");
    Scope scope = {splitter->scope,
                   arena_printf(splitter->arena, "%s %.*s", keyword, STR_ARG(name)), name, outer};
    if (str_is(str_from(keyword), "extern"))
        scope.name = str_from("");
    else
        scope.path = arena_printf(splitter->arena, "%.*s%.*s::", STR_ARG(outer), STR_ARG(name));
    splitter->scope = arena_copy(splitter->arena, &scope, sizeof scope);
}

static void split_all(Splitter *splitter, Tokens rest);

// A namespace or an extern "C" block. NULL if this is neither.
static const Token *split_scope(Splitter *splitter, const Token *at) {
    enum { LONGEST_PATH = 32 };
    bool is_inline = token_is(at, "inline"),
         linkage = token_is(at, "extern") && at[1].kind == TOKEN_LITERAL;
    if (!linkage && !token_is(at + is_inline, "namespace")) return NULL;
    const Token *first = at + is_inline + 1, *open = first + linkage;
    while (!linkage && open < first + LONGEST_PATH &&
           (open->kind == TOKEN_WORD || token_is(open, "::")))
        open++;
    if (!token_is(open, "{")) return NULL;
    const Scope *outer = splitter->scope;
    if (first == open) enter_scope(splitter, "inline namespace", str_from(UNNAMED_NAMESPACE));
    for (const Token *name = first; name < open; name += 2)
        enter_scope(splitter,
                    linkage     ? "extern"
                    : is_inline ? "inline namespace"
                                : "namespace",
                    name->text);
    split_all(splitter, token_inside(open));
    splitter->scope = outer;
    return token_skip(open);
}

// Items are reordered and left out, so each must carry the packing that it was written under.
static void obey_pack(Splitter *splitter, Str pragma) {
    if (str_contains(pragma, "push")) vec_push(&splitter->pushed_packs, splitter->pack);
    const char *digits = strpbrk(pragma.data, "0123456789");
    if (str_contains(pragma, "pop") && splitter->pushed_packs.len)
        splitter->pack = splitter->pushed_packs.items[--splitter->pushed_packs.len];
    else if (digits || !str_contains(pragma, "push"))
        splitter->pack = digits ? (unsigned)strtoul(digits, NULL, 10) : 0;
}

static const Token *split_one(Splitter *splitter, Tokens rest) {
    const Token *at = rest.begin, *next = NULL;
    if (token_is(at, ";")) return at + 1;
    if (at->kind == TOKEN_INCLUDE) {
        keep_item(splitter, new_item(splitter, ITEM_INCLUDE, (Tokens){at, at + 1}), NULL);
        return at + 1;
    }
    if (at->kind == TOKEN_PRAGMA && !str_starts(at->text, "omp") &&
        !str_starts(at->text, "unroll")) {
        if (str_starts(at->text, "pack")) obey_pack(splitter, at->text);
        return at + 1;
    }
    if ((next = split_scope(splitter, at)) || (next = split_named_by_keyword(splitter, rest)) ||
        (next = split_declaration(splitter, rest)))
        return next;
    return split_statement(splitter, rest);
}

static void split_all(Splitter *splitter, Tokens rest) {
    while (rest.begin < rest.end)
        rest.begin = split_one(splitter, rest);
}

Items items_split(Preprocessed *text, EarlierItems earlier) {
    Splitter splitter = {.arena = &text->arena, .cell = text->sources.items[0], .earlier = earlier};
    splitter.names = (Names){&splitter, kind_of};
    vec_each (pragma, &earlier.packing)
        obey_pack(&splitter, *pragma);
    split_all(&splitter, text->tokens);
    map_free(&splitter.latest);
    vec_free(&splitter.pushed_packs);
    return splitter.items;
}

Items items_as_statement(Preprocessed *text) {
    Splitter splitter = {.arena = &text->arena};
    vec_push(&splitter.items, new_item(&splitter, ITEM_STATEMENT, text->tokens));
    return splitter.items;
}

void items_free(Items *items) {
    vec_each (item, items) {
        vec_free(&(*item)->names);
        for (int kind = 0; kind < FORM_COUNT; kind++)
            vec_free(&(*item)->forms[kind].uses);
    }
    vec_free(items);
}

bool item_is_main(const Item *item) {
    return item->kind == ITEM_FUNCTION && !item->scope && item->declarator.body &&
           str_is(item->name, "main");
}
