// Small tools for working on a form's tokens, whose brackets are no longer paired.
#pragma once

#include "source/token.h"

// Code of ours. It is reported at `place`, which may be NULL.
Token token_generated(Str text, const Token *place);
void tokens_add_generated(TokenVec *out, Arena *arena, const Token *place, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
// The bracket that closes the (, [ or { at `open`, or the last token if none does.
const Token *tokens_closer(const Token *open, const Token *end);
// Whether one is a copy of the other.
bool token_is_copy_of(const Token *a, const Token *b);
// Whether it is a word that is looked up by itself, and not in what stands before it.
bool token_is_unqualified(const Token *token);
// Whether it is the x of `::x`.
bool token_is_global_name(const Token *token);
// Whether what stands before the word makes it look like a name that is being declared.
bool token_follows_type(const Token *word);
