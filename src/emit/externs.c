#include "emit/externs.h"

#include "emit/tokens.h"

// `extern int a, b;` in a block becomes `using ::a; using ::b;`, if both are notebook variables.
// Returns its semicolon, or NULL.
static const Token *write_as_using(TokenVec *out, const Unit *unit, Tokens rest) {
    Specifiers specifiers = specifiers_parse(rest, (Context){0});
    Declarators all = {0};
    const Token *end = declarators_parse(&specifiers, rest.end, (Context){0}, &all);
    bool are_variables = token_is(end, ";");
    vec_each (each, &all)
        are_variables &= each->name && map_get(&unit->variables_in_definitions, each->name->text);
    for (size_t i = 0; are_variables && i < all.len; i++) {
        tokens_add_generated(out, unit->arena, all.items[i].name, "using ::");
        vec_push(out, *all.items[i].name);
        vec_push(out, *end);
    }
    vec_free(&all);
    return are_variables ? end : NULL;
}

Tokens externs_adapt(const Unit *unit, const Item *item, Tokens tokens) {
    if (item->kind != ITEM_FUNCTION || item->scope || !unit->variables_in_definitions.used ||
        !tokens_find(tokens, "extern"))
        return tokens;
    TokenVec out = {0};
    // Only the item's own tokens can be parsed, so the two are read side by side.
    Tokens rest = item->tokens;
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        const Token *end = NULL;
        if (token_is(at, "extern") && token_among(at - 1, "{ ; }")) {
            while (rest.begin < rest.end && !token_is_copy_of(at, rest.begin))
                rest.begin++;
            if (rest.begin < rest.end) end = write_as_using(&out, unit, rest);
        }
        if (!end) vec_push(&out, *at);
        while (end && at + 1 < tokens.end && !token_is(at, ";"))
            at++;
    }
    return tokens_freeze(&out, unit->arena);
}
