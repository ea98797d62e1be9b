// One spelling for each type, however the user wrote it.
#pragma once

#include "source/item.h"

typedef struct {
    EarlierItems items;
    const Scope *scope; // where names are looked up
    const Item *owner;  // the class whose member is being spelled, or NULL
    Strs parameters;    // of the templates and the function; each is spelled as its position
    int depth;
} Speller;

void spell_type(const Speller *speller, Buf *out, Tokens tokens);
// The types of the parameters that `open` opens, adjusted as C++ does: no outermost const, and a
// pointer for an array or a function. With `drops_const`, pointers to const lose theirs too.
void spell_parameters(const Speller *speller, Buf *out, const Token *open, bool drops_const);
// A name or an expression, word by word, but for the types among its template arguments.
void spell_words(const Speller *speller, Buf *out, Tokens tokens);
