// Tokens, and the lexer that makes them. A token remembers where the user wrote it, so whatever is
// built from it can be traced back.
#pragma once

#include "base/alloc.h"
#include "base/arena.h"
#include "source/source.h"

typedef enum {
    TOKEN_END, // follows every list
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_LITERAL, // a string or a character
    TOKEN_PUNCTUATOR,
    TOKEN_STRAY,     // nothing that C++ has: an error unless the preprocessor skips it
    TOKEN_PRAGMA,    // the text after #pragma
    TOKEN_INCLUDE,   // the name of a system header, which is left to the compilers
    TOKEN_GENERATED, // code of ours, which stands at a token of the user's
} TokenKind;

typedef struct {
    Str text;
    Source *source;
    uint32_t offset;
    uint32_t partner; // from an opening bracket, the distance to the closing one
    uint8_t kind;
    bool starts_line : 1, spaced : 1;
    bool from_macro : 1;   // came out of a macro's body
    bool painted : 1;      // names a macro from inside that macro, so it never expands
    bool was_argument : 1; // passed through a macro as an expanded argument
    bool is_line : 1;      // a number that came from __LINE__
    bool is_undefined : 1; // a plain name, although the compilers have a macro for it
} Token;

typedef Vec(Token) TokenVec;

// The tokens [begin, end).
typedef struct {
    const Token *begin, *end;
} Tokens;

static inline bool token_is(const Token *token, const char *text) {
    return token->text.len && token->text.data[0] == text[0] && token->kind <= TOKEN_PUNCTUATOR &&
           str_is(token->text, text);
}

// Whether the token is one of the space-separated words or punctuators.
static inline bool token_among(const Token *token, const char *words) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_PUNCTUATOR) &&
           str_among(token->text, words);
}

// Whether they were written with nothing between them.
static inline bool tokens_touch(const Token *previous, const Token *next) {
    return previous->text.data + previous->text.len == next->text.data;
}

// Fails with a CompileError that points at the token.
#define token_fail(failure, token, ...)                                                            \
    source_fail(failure, (token)->source, (token)->offset, __VA_ARGS__)

typedef struct {
    Span span;    // what is left to read
    Arena *arena; // holds the rare spelling that differs from the source's
    bool at_line_start;
    size_t line_end; // the offset at which the last line with a token ended
} Lexer;

Lexer lexer_start(Span span, Arena *arena);
// Skips comments and every kind of space. It never fails: bad text becomes TOKEN_STRAY.
Token lexer_next(Lexer *lexer);
// Fails with what is wrong with a TOKEN_STRAY, and how to mend it.
bool lexer_explain_stray(Failure *failure, const Token *token);
// The length of the space, of any script, that begins the text; 0 for a line ending or a non-space.
size_t lexer_space_length(Str text);

void tokens_append(TokenVec *out, Tokens tokens);
// Moves the tokens into the arena, between two TOKEN_ENDs so that looking one past either end is
// safe.
Tokens tokens_freeze(TokenVec *tokens, Arena *arena);
// The tokens of text that no user wrote: they point into it, and have no source.
Tokens tokens_from_text(Str text, Arena *arena);
// Appends them as one line of text.
void tokens_spell(Buf *out, Tokens tokens);
// Whether writing `next` straight after `previous` could change either, or lose the user's space.
bool tokens_need_space(const Token *previous, const Token *next);
