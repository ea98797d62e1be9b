// Macro definitions, and their expansion.
#pragma once

#include "source/token.h"

typedef struct {
    Str name;
    bool takes_arguments, variadic;
    bool is_default; // defined under an #ifndef of its own name
    // It is `#define X X`, and stands for the #undef of a system header's macro. Tests do not see
    // it.
    bool is_undefinition;
    Tokens parameters, body;
    uint64_t hash; // of the definition's text; never 0
} Macro;

// Parses what follows #define. NULL with the failure set.
Macro *macro_parse(Tokens line, Arena *arena, Failure *failure);

// The same, from text that is known to be well formed. NULL if it is not.
Macro *macro_from_text(Str definition, Arena *arena);

// Whether the word is in the style of __has_builtin, which a compiler may evaluate in a condition.
bool macro_names_test(const Token *word);

typedef struct Expander Expander;

typedef struct {
    void *context;
    // The next token of the text, with directives already obeyed.
    Token (*read)(void *context);
    // The macro that a word names, or NULL. System headers' macros count only if `system` is set:
    // elsewhere they are left to each compiler, whose headers differ.
    const Macro *(*find)(void *context, const Token *word, bool system);
    bool (*is_defined)(void *context, const Token *name);
    long (*run_test)(void *context, const Token *test, Tokens argument);
    // What __LINE__ is at a token.
    unsigned (*line)(void *context, const Token *token);
    // What __COUNTER__ is at a token; each call is a new use.
    unsigned (*counter)(void *context, const Token *token);
    // The spelling for a word that was just pasted together with __LINE__.
    Str (*line_name)(void *context, const Token *word);
    Arena *arena;
    Failure *failure;
} ExpanderInput;

Expander *expander_new(ExpanderInput input);
void expander_free(Expander *expander);
// The next token with macros expanded. TOKEN_END also follows a failure.
Token expander_next(Expander *expander);

typedef enum {
    EXPAND_CODE,
    EXPAND_SYSTEM_TOO,
    EXPAND_CONDITION, // also turns `defined X` and tests like __has_include(...) into numbers
} ExpandMode;

// Appends the expansion of `tokens` taken alone. True if a space is left over at its end.
bool expander_expand(Expander *expander, Tokens tokens, ExpandMode mode, TokenVec *out);
