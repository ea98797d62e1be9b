// Pairs the brackets of preprocessed tokens, so that later passes step over a group in one move.
#pragma once

#include "source/token.h"

// Sets `partner` on ( [ {, on <<< (made one token, as is its >>>), and on each < that may open
// template arguments; >> becomes two tokens. Fails on stray text, and on unpaired or too deep
// brackets.
bool brackets_pair(TokenVec *tokens, Failure *failure);

static inline const Token *token_closer(const Token *opener) {
    return opener + opener->partner;
}

// The token after this one, or after the group that it opens. A < is only a token here.
static inline const Token *token_skip(const Token *token) {
    return token->partner && !token_is(token, "<") ? token_closer(token) + 1 : token + 1;
}

static inline bool token_opens_template(const Token *token) {
    return token->partner && token_is(token, "<");
}

static inline Tokens token_inside(const Token *opener) {
    return (Tokens){opener + 1, token_closer(opener)};
}

// The first token that is among `words`, at any depth, or NULL.
const Token *tokens_find(Tokens tokens, const char *words);
// The same outside brackets and template arguments; `tokens.end` when there is none.
const Token *tokens_find_outside(Tokens tokens, const char *words);
bool tokens_have(Tokens tokens, Str word);
