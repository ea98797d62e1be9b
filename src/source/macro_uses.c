#include "source/macro_uses.h"

#include "source/declaration.h"

typedef struct {
    ExpandUse expand;
    void *context;
    TokenVec *out;
    const Token *copied; // all before it is in `out`
} Walk;

static bool may_name_macro(const Token *word) {
    return word->kind == TOKEN_WORD && token_is(word + 1, "(") && !str_starts(word->text, "__") &&
           !token_is_builtin_type(word) && !token_is_modifier(word) &&
           !token_among(word, "if else for while do switch case catch return throw new delete "
                              "sizeof alignof alignas decltype typeof operator requires asm");
}

// `head;`, `head = {}` or `*list;`
static bool is_declarator(const Token *at) {
    const Token *name = at;
    while (token_among(name, "* &"))
        name++;
    return name->kind == TOKEN_WORD && !token_among(name, "const noexcept override final try") &&
           token_among(name + 1, name == at ? "; = , [ {" : "; =");
}

bool macro_uses_is_in_capitals(Str word) {
    for (size_t i = 0; i < word.len; i++)
        if (islower((unsigned char)word.data[i])) return false;
    return word.len > 2;
}

bool macro_uses_has_style(const Token *word) {
    return word->kind == TOKEN_WORD && macro_uses_is_in_capitals(word->text);
}

bool macro_uses_is_formula(const Token *word) {
    return token_is(word + 1, "(") && !token_among(word - 1, ". -> ::") &&
           token_among(word, "MIN MAX howmany roundup powerof2 setbit clrbit isset isclr");
}

// Inside braces, a constructor has the shape of a loop, and only declarations matter.
static UseShape shape_of(const Token *word, bool is_in_braces) {
    if (!may_name_macro(word)) return SHAPE_OF_CALL;
    const Token *after = token_skip(word + 1);
    if (is_declarator(after)) return SHAPE_OF_MACRO;
    if (is_in_braces) return SHAPE_OF_CALL;
    if (token_is(after, "{") || after->kind == TOKEN_WORD) return SHAPE_OF_MACRO;
    return token_is(after, ";") && word[2].kind == TOKEN_WORD && macro_uses_has_style(word) &&
                   str_contains(word->text, "_")
               ? SHAPE_OF_CALL_OR_TYPEDEF
               : SHAPE_OF_CALL;
}

static bool replace(Walk *walk, const Token *word, UseShape shape) {
    Tokens call = {word, token_skip(word + 1)}, result = walk->expand(walk->context, call, shape);
    if (result.begin == result.end) return false;
    tokens_append(walk->out, (Tokens){walk->copied, word});
    tokens_append(walk->out, result);
    walk->copied = call.end;
    return true;
}

// Whether a statement or a declaration may begin after the token, or the group that it opens.
static bool leads_to_start(const Token *at, bool is_at_start) {
    if (token_is(at, "(")) return token_among(at - 1, "if for while constexpr");
    if (token_is(at, ":")) return token_among(at - 1, "public private protected");
    return at->kind == TOKEN_INCLUDE || at->kind == TOKEN_PRAGMA ||
           token_among(at, "; { else do") || (is_at_start && token_is_modifier(at));
}

static void walk_block(Walk *walk, Tokens block, bool is_in_braces) {
    bool is_at_start = true, is_namespace = false;
    for (const Token *at = block.begin; at < block.end; at = token_skip(at)) {
        UseShape shape = is_at_start ? shape_of(at, is_in_braces) : SHAPE_OF_CALL;
        if (shape != SHAPE_OF_CALL && replace(walk, at, shape)) {
            at++;
            continue;
        }
        if (token_is(at, "{")) walk_block(walk, token_inside(at), is_in_braces || !is_namespace);
        is_namespace = token_is(at, "namespace") || (is_namespace && !token_among(at, "; {"));
        is_at_start = leads_to_start(at, is_at_start);
    }
}

static void walk_formulas(Walk *walk, Tokens code) {
    for (const Token *at = code.begin; at < code.end; at++)
        if (macro_uses_is_formula(at) && replace(walk, at, SHAPE_OF_MACRO)) at = walk->copied - 1;
}

bool macro_uses_expand(Tokens code, UseKind kind, ExpandUse expand, void *context, TokenVec *out) {
    Walk walk = {expand, context, out, code.begin};
    if (kind == USES_THAT_HIDE)
        walk_block(&walk, code, false);
    else
        walk_formulas(&walk, code);
    if (walk.copied == code.begin) return false;
    tokens_append(out, (Tokens){walk.copied, code.end});
    return true;
}
