// Cuts preprocessed tokens into items. `int a, *b;` becomes two, so that each name can be redefined
// alone, and namespaces dissolve into a scope that each of their items carries.
#include "source/item.h"

#include "base/map.h"
#include "source/guess.h"
#include "source/statement.h"

#include <assert.h>

typedef struct {
    Arena *arena;
    Source *cell;
    EarlierItems earlier;
    Items items;
    Map latest;    // name to Item
    Map latest_in; // the same by path and name
    const Scope *scope;
    unsigned pack;
    Str host_options;
    Strs pushed_options;
    Vec(unsigned) pushed_packs;
    Names names;
} Splitter;

static const Item *find_item(void *context, Str name) {
    Splitter *splitter = context;
    const Item *item = map_get(&splitter->latest, name);
    return item ? item : splitter->earlier.find(splitter->earlier.context, name);
}

static const Item *find_item_in(void *context, Str path, Str name) {
    Splitter *splitter = context;
    char *whole = alloc_printf("%.*s%.*s", STR_ARG(path), STR_ARG(name));
    const Item *item = map_get(&splitter->latest_in, str_from(whole));
    free(whole);
    return item ? item : splitter->earlier.find_in(splitter->earlier.context, path, name);
}

static EarlierItems items_so_far(Splitter *splitter) {
    return (EarlierItems){.context = splitter, .find = find_item, .find_in = find_item_in};
}

static void file_item(Splitter *splitter, const Item *item, Str name) {
    map_put(&splitter->latest, name, item);
    Str paths[] = {item_path(item), item->scope ? item->scope->short_path : str_from("")};
    for (size_t i = 0; i < countof(paths); i++)
        map_put(&splitter->latest_in,
                paths[i].len ? arena_printf(splitter->arena, "%s%.*s", paths[i].data, STR_ARG(name))
                             : name,
                item);
}

static NameKind kind_of(void *context, Str name) {
    const Item *item = find_item(context, name);
    if (!item || (item->kind == ITEM_TYPE && item->coexists && !item->specifiers.class_key))
        return NAME_UNKNOWN;
    if (item->kind != ITEM_TYPE) return NAME_VALUE;
    const Token *tag = item->specifiers.class_name;
    bool names_type = (tag && str_equal(tag->text, name)) ||
                      (item->declarator.name && str_equal(item->declarator.name->text, name));
    return item_is_enum(item) && !names_type ? NAME_VALUE : NAME_TYPE;
}

static Item *new_item(Splitter *splitter, ItemKind kind, Tokens tokens) {
    Item *item = arena_alloc(splitter->arena, sizeof *item);
    *item = (Item){.kind = kind,
                   .tokens = tokens,
                   .scope = splitter->scope,
                   .pack = splitter->pack,
                   .host_options = splitter->host_options,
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

// `identity` tells it from others of its name: its full name, or all its tokens. NULL when the name
// is enough.
static void keep_item(Splitter *splitter, Item *item, const Tokens *identity) {
    Buf key = {0};
    buf_add(&key, item_path(item));
    if (!identity)
        buf_add(&key, item->name);
    else if (identity != &item->tokens)
        signature_spell(&key, item, *identity, items_so_far(splitter));
    else
        for (const Token *at = identity->begin; at < identity->end; at++)
            buf_add(&key, at->text);
    item_set_key(item, buf_str(&key));
    buf_free(&key);
    vec_push(&splitter->items, item);
    if (item->is_member) return;
    vec_each (name, &item->names)
        file_item(splitter, item, *name);
}

static const Token *split_statement(Splitter *splitter, Tokens rest) {
    Item *item = new_item(splitter, ITEM_STATEMENT, (Tokens){rest.begin, statement_end(rest)});
    const Token *first = skip_attributes(rest.begin);
    item->shows_value = !token_is(item->tokens.end - 1, ";") && first->kind != TOKEN_PRAGMA &&
                        !token_among(first, "{ if else for while do switch try return throw goto");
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

// A label is a statement of its own, so that a declaration may follow it.
static const Token *split_label(Splitter *splitter, const Token *at) {
    if (at->kind != TOKEN_WORD || !token_is(at + 1, ":") || token_among(at, "enum struct class"))
        return NULL;
    TokenVec tokens = {0};
    tokens_append(&tokens, (Tokens){at, at + 2});
    append_made(&tokens, at[1], TOKEN_PUNCTUATOR, str_from(";"));
    keep_item(splitter, new_item(splitter, ITEM_STATEMENT, tokens_freeze(&tokens, splitter->arena)),
              NULL);
    return at + 2;
}

static void read_outline(Splitter *splitter, Item *item) {
    Context context = {.names = &splitter->names};
    item->specifiers = specifiers_parse(item->tokens, context);
    item->declarator = declarator_parse((Tokens){item->specifiers.specifiers.end, item->tokens.end},
                                        &item->specifiers, context);
}

// With its qualifiers and template arguments. Empty if the class has no name.
static Tokens class_full_name(const Specifiers *specifiers) {
    assert(specifiers->class_key);
    const Token *first = specifiers->class_key + 1, *last = NULL;
    first = skip_attributes(first + token_among(first, "class struct"));
    return (Tokens){first, skip_name(first, &last)};
}

// `void physics::step() {}` becomes `namespace physics { void step() {} }`, so that all that
// follows sees one way to write it.
static void move_into_namespace(Splitter *splitter, Item *item) {
    const Specifiers *specifiers = &item->specifiers;
    if (!item->declarator.name && !specifiers->class_body) return;
    Tokens name = item->declarator.name ? item->declarator.full_name : class_full_name(specifiers);
    const Item *declared = NULL;
    const Token *word = name.begin + token_is(name.begin, "::");
    while (!declared && word + 2 < name.end && token_is(word + 1, "::") &&
           !token_is(word - 1, "operator")) {
        word += 2;
        declared =
            items_look_up(items_so_far(splitter), item->scope, (Tokens){name.begin, word + 1});
    }
    if (!declared || !declared->scope || token_is(name.begin - 1, "(")) return;
    // The type before the name is not looked up in the namespace.
    const Token *type = item->declarator.name ? specifiers->type_name : NULL;
    if (type && !token_is(type - 1, "::") &&
        find_item_in(splitter, item_path(declared), type->text) &&
        items_look_up(items_so_far(splitter), item->scope, (Tokens){type, type + 1}))
        return;
    TokenVec tokens = {0};
    tokens_append(&tokens, (Tokens){item->tokens.begin, name.begin});
    // The ( of `int (*physics::hook)(int)` closes sooner now.
    vec_each (token, &tokens)
        if (token->partner >= tokens.items + tokens.len - token)
            token->partner -= (uint32_t)(word - name.begin);
    size_t kept = tokens.len;
    tokens_append(&tokens, (Tokens){word, item->tokens.end});
    tokens.items[kept].spaced = true;
    item->tokens = tokens_freeze(&tokens, splitter->arena);
    item->scope = scope_copy(declared->scope, splitter->arena);
    read_outline(splitter, item);
}

// An item of the joined tokens and a semicolon, with its outline read afresh.
static Item *joined_item(Splitter *splitter, TokenVec *tokens, bool is_whole) {
    if (!is_whole) append_made(tokens, vec_last(tokens), TOKEN_PUNCTUATOR, str_from(";"));
    Item *item = new_item(splitter, ITEM_TYPE, tokens_freeze(tokens, splitter->arena));
    read_outline(splitter, item);
    move_into_namespace(splitter, item);
    return item;
}

static void add_class_names(Item *item) {
    const Specifiers *specifiers = &item->specifiers;
    add_name(item, specifiers->class_name);
    if (!item_is_enum(item) || !specifiers->class_body ||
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
    item->coexists =
        owner || specializes || item->kind == ITEM_FUNCTION || item_is_of_library(item);
    add_name(item, owner ? owner : last);
}

static void keep_class(Splitter *splitter, Item *item) {
    const Token *tag = item->specifiers.class_name;
    item->is_forward =
        !item->specifiers.class_body && !item_specifies(item, SPECIFIES_INSTANTIATION);
    Tokens full_name = class_full_name(&item->specifiers);
    if (tag && (!item_is_enum(item) || tag != full_name.begin))
        name_after(splitter, item, full_name, tag);
    else
        add_class_names(item);
    keep_item(splitter, item, item->coexists ? &full_name : NULL);
}

// Box(const char *) -> Box<long>
static bool is_deduction_guide(const Specifiers *specifiers, const Declarator *declarator) {
    if (specifiers->has_type || !declarator->parameters) return false;
    const Token *arrow = token_skip(declarator->parameters);
    return token_is(arrow, "->") && str_equal(arrow[1].text, declarator->name->text) &&
           token_opens_template(arrow + 2);
}

static void keep_declared(Splitter *splitter, Item *item) {
    const Declarator *declarator = &item->declarator;
    EarlierItems known = items_so_far(splitter);
    if (!declarator->name) {
        item->kind = ITEM_STATEMENT;
    } else if (is_deduction_guide(&item->specifiers, declarator)) {
        item->is_member = item->coexists = true; // it comes and goes with its class
        add_name(item, declarator->name);
    } else if (token_is(declarator->name, "[")) {
        item->kind = guess_variable_kind(known, item, splitter->cell) == ITEM_GLOBAL
                         ? ITEM_GLOBAL
                         : ITEM_VARIABLE;
        for (const Token *at = declarator->name; at < declarator->full_name.end; at++)
            add_name(item, at);
    } else if (!declarator->parameters && guess_has_function_type(known, item)) {
        item->kind = ITEM_GLOBAL;
        item->is_forward = true;
        add_name(item, declarator->name);
    } else {
        item->kind = declarator->parameters ? ITEM_FUNCTION
                                            : guess_variable_kind(known, item, splitter->cell);
        item->deduces_arguments =
            item->kind == ITEM_VARIABLE && guess_deduces_arguments(known, item);
        item->is_forward = !declarator->body && !declarator->initializer &&
                           (declarator->parameters || (item_specifies(item, SPECIFIES_EXTERN) &&
                                                       !item_specifies(item, SPECIFIES_SHARED)));
        // Like a full specialisation, a partial one cannot stand without its template.
        if (item->kind == ITEM_CONSTANT && item_specifies(item, SPECIFIES_TEMPLATE) &&
            token_opens_template(declarator->name + 1))
            item->specifiers.specifies |= SPECIFIES_SPECIALIZATION;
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
    const Token *after_name = class_full_name(specifiers).end, *end = token_skip(body);
    // GNU's attributes, such as packed, belong to the class when they follow its body.
    if (!token_among(end, "[ alignas")) end = skip_attributes(end);
    tokens_append(&definition, (Tokens){key, after_name});
    if (!specifiers->class_name) append_made(&definition, *key, TOKEN_WORD, tag);
    tokens_append(&definition, (Tokens){after_name, end});
    keep_class(splitter, joined_item(splitter, &definition, false));
    if (specifiers->class_name)
        tokens_append(&shared, class_full_name(specifiers));
    else
        append_made(&shared, *key, TOKEN_WORD, tag);
    shared.items[key - specifiers->templates.begin].spaced = true;
    tokens_append(&shared, (Tokens){end, specifiers->specifiers.end});
    return shared;
}

// `union { int i; float f; };` becomes a variable of that type, and a reference to each member.
static bool keep_anonymous_union(Splitter *splitter, const Specifiers *specifiers) {
    if (!specifiers->class_body || specifiers->class_name ||
        !token_is(specifiers->class_key, "union"))
        return false;
    Declarators members = class_members(specifiers->class_body);
    Str whole = {0};
    vec_each (member, &members) {
        TokenVec tokens = {0};
        if (!whole.len) {
            whole = arena_printf(splitter->arena, "union_of_%.*s", STR_ARG(member->name->text));
            tokens = shared_specifiers(splitter, specifiers, member->name);
            append_made(&tokens, *member->name, TOKEN_WORD, whole);
            keep_declared(splitter, joined_item(splitter, &tokens, false));
        }
        Str text =
            arena_printf(splitter->arena, "auto &%.*s = %s.%.*s", STR_ARG(member->name->text),
                         whole.data, STR_ARG(member->name->text));
        Tokens reference = tokens_from_text(text, splitter->arena);
        for (const Token *at = reference.begin; at < reference.end; at++)
            append_made(&tokens, *member->name, at->kind, at->text);
        keep_declared(splitter, joined_item(splitter, &tokens, false));
    }
    vec_free(&members);
    return whole.len > 0;
}

static void keep_declaration(Splitter *splitter, const Specifiers *specifiers,
                             const Declarators *declarators) {
    TokenVec tokens = {0};
    if (!declarators->items[0].name && keep_anonymous_union(splitter, specifiers)) return;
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
    const Token *at = declarators_parse(&specifiers, rest.end, context, &declarators);
    const Declarator *last = &vec_last(&declarators);
    bool is_class =
        specifiers.class_key && declarators.len == 1 && last->tokens.begin == last->tokens.end;
    bool is_defined = last->body || (last->parameters && last->initializer &&
                                     token_among(last->initializer + 1, "default delete"));
    bool is_special_member = is_defined && last->name > last->full_name.begin;
    bool named = last->name && (specifiers.has_type || is_special_member ||
                                is_deduction_guide(&specifiers, last) ||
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

// `using units::operator""_m;` is for the device only if the operator is.
static void use_operator(Splitter *splitter, Item *item, Tokens name) {
    const Item *used = items_look_up(items_so_far(splitter), item->scope, name);
    item->is_nameless = true;
    if (used)
        item->specifiers.specifies =
            used->specifiers.specifies & (SPECIFIES_DEVICE | SPECIFIES_CONSTEXPR);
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
    ItemKind kind = token_is(keyword, "static_assert")           ? ITEM_ASSERTION
                    : token_among(keyword + 1, "namespace enum") ? ITEM_DIRECTIVE
                                                                 : ITEM_TYPE;
    Item *item = new_item(splitter, kind, tokens_freeze(&tokens, splitter->arena));
    // `using std::cout, std::endl;` has several names.
    for (const Token *at = keyword;
         kind == ITEM_TYPE && at < end && (at == keyword || token_is(at, ","));) {
        at = skip_attributes(skip_name(at + 1 + token_is(at + 1, "typename"), &last));
        item->coexists = !token_is(at, "=");
        if (last && token_is(last, "operator") && !item->names.len)
            use_operator(splitter, item, (Tokens){keyword + 1, last + 1});
        add_name(item, last);
    }
    keep_item(splitter, item, kind != ITEM_TYPE || item->coexists ? &item->tokens : NULL);
    return end;
}

static void split_all(Splitter *splitter, Tokens rest);

// A namespace or an extern "C" block. NULL if this is neither.
static const Token *split_scope(Splitter *splitter, const Token *at) {
    enum { LONGEST_PATH = 32 };
    bool is_inline = token_is(at, "inline"),
         linkage = token_is(at, "extern") && at[1].kind == TOKEN_LITERAL;
    if (!linkage && !token_is(at + is_inline, "namespace")) return NULL;
    const Token *first = skip_attributes(at + is_inline + 1), *names_end = first + linkage;
    while (!linkage && names_end < first + LONGEST_PATH &&
           skip_attributes(names_end) == names_end &&
           (names_end->kind == TOKEN_WORD || token_is(names_end, "::")))
        names_end++;
    const Token *open = skip_attributes(names_end);
    if (!token_is(open, "{")) return NULL;
    const Scope *outer = splitter->scope;
    if (first == names_end)
        splitter->scope =
            scope_enter(outer, "inline namespace", str_from(UNNAMED_NAMESPACE), splitter->arena);
    for (const Token *name = first; name < names_end; name++) {
        if (token_among(name, ":: inline")) continue;
        const char *keyword = linkage                                     ? "extern"
                              : is_inline || token_is(name - 1, "inline") ? "inline namespace"
                                                                          : "namespace";
        splitter->scope = scope_enter(splitter->scope, keyword, name->text, splitter->arena);
    }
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

bool pragma_sets_host_options(Str pragma) {
    if (!str_is(str_cut(&pragma, ' '), "GCC")) return false;
    Str word = str_cut(&pragma, ' ');
    return str_among(str_cut(&word, '('), "target optimize push_options pop_options reset_options");
}

static void obey_host_options(Splitter *splitter, Str pragma) {
    Strs *pushed = &splitter->pushed_options;
    if (str_ends(pragma, "push_options"))
        vec_push(pushed, splitter->host_options);
    else if (str_ends(pragma, "_options"))
        splitter->host_options = str_ends(pragma, "pop_options") && pushed->len
                                     ? pushed->items[--pushed->len]
                                     : (Str){0};
    else if (!splitter->host_options.len || !str_contains(splitter->host_options, pragma.data))
        splitter->host_options = arena_printf(splitter->arena, "%.*s#pragma %.*s\n",
                                              STR_ARG(splitter->host_options), STR_ARG(pragma));
}

static void obey_pragma(Splitter *splitter, Str pragma) {
    if (str_starts(pragma, "pack")) obey_pack(splitter, pragma);
    if (pragma_sets_host_options(pragma)) obey_host_options(splitter, pragma);
}

// That is what `omp threadprivate(a, b)` does, and in this form it lasts for later cells. False,
// for the compiler to judge, if it names anything but variables of this cell.
static bool make_thread_local(Splitter *splitter, Str pragma) {
    Tokens words = tokens_from_text(pragma, splitter->arena);
    for (const Token *at = words.begin + 2; at < words.end; at++) {
        if (at->kind != TOKEN_WORD) continue;
        Item *item = map_get(&splitter->latest, at->text);
        if (!item || (item->kind != ITEM_VARIABLE && item->kind != ITEM_GLOBAL)) return false;
        TokenVec tokens = {0};
        append_made(&tokens, *item->tokens.begin, TOKEN_WORD, str_from("thread_local"));
        tokens_append(&tokens, item->tokens);
        item->tokens = tokens_freeze(&tokens, splitter->arena);
        item->kind = ITEM_GLOBAL;
        read_outline(splitter, item);
    }
    return true;
}

static const Token *split_one(Splitter *splitter, Tokens rest) {
    const Token *at = rest.begin, *next = NULL;
    if (token_among(at, "; __extension__")) return at + 1;
    if (at->kind == TOKEN_INCLUDE) {
        keep_item(splitter, new_item(splitter, ITEM_INCLUDE, (Tokens){at, at + 1}), NULL);
        return at + 1;
    }
    if (pragma_among(at, "omp declare reduction")) {
        Item *item = new_item(splitter, ITEM_DIRECTIVE, (Tokens){at, at + 1});
        keep_item(splitter, item, &item->tokens);
        return at + 1;
    }
    if (pragma_among(at, "omp threadprivate") && make_thread_local(splitter, at->text))
        return at + 1;
    if (at->kind == TOKEN_PRAGMA && !statement_begins_with_pragma(at)) {
        obey_pragma(splitter, at->text);
        return at + 1;
    }
    if ((next = split_label(splitter, at)) || (next = split_scope(splitter, at)) ||
        (next = split_named_by_keyword(splitter, rest)) ||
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
    vec_each (pragma, &earlier.pragmas)
        obey_pragma(&splitter, *pragma);
    split_all(&splitter, text->tokens);
    map_free(&splitter.latest);
    map_free(&splitter.latest_in);
    vec_free(&splitter.pushed_packs);
    vec_free(&splitter.pushed_options);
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
