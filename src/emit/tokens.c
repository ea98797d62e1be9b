#include "emit/tokens.h"

// Words that an expression, and never a declarator, follows.
static const char before_expressions[] =
    "return co_return throw else do case sizeof new delete and or not";

Token token_generated(Str text, const Token *place) {
    return (Token){.text = text,
                   .source = place ? place->source : NULL,
                   .offset = place ? place->offset : 0,
                   .kind = TOKEN_GENERATED,
                   .spaced = true};
}

void tokens_add_generated(TokenVec *out, Arena *arena, const Token *place, const char *format,
                          ...) {
    va_list args;
    va_start(args, format);
    Str text = arena_vprintf(arena, format, args);
    va_end(args);
    vec_push(out, token_generated(text, place));
}

const Token *tokens_closer(const Token *open, const Token *end) {
    int depth = 0;
    for (const Token *at = open; at < end; at++) {
        if (at->kind == TOKEN_PUNCTUATOR)
            depth += token_among(at, "( [ {") - token_among(at, ") ] }");
        if (!depth) return at;
    }
    return end - 1;
}

bool token_is_copy_of(const Token *a, const Token *b) {
    return a->text.data == b->text.data && a->offset == b->offset;
}

bool token_is_unqualified(const Token *token) {
    bool is_suffix = token[-1].kind == TOKEN_LITERAL && !token->spaced; // as in "text"s
    return token->kind == TOKEN_WORD && !is_suffix && !token_among(token - 1, ". -> ::");
}

bool token_is_global_name(const Token *token) {
    if (token->kind != TOKEN_WORD || !token_is(token - 1, "::")) return false;
    const Token *before = token - 2;
    if (before->kind == TOKEN_WORD)
        return token_among(before, before_expressions) ||
               token_among(before, "using const typename");
    // `vector<int>::size_type` is written without a space, and `a > ::limit` with one.
    return !token_among(before, "> >> )") || token[-1].spaced;
}

bool token_follows_type(const Token *word) {
    return word[-1].kind == TOKEN_WORD && !token_among(word - 1, before_expressions);
}
