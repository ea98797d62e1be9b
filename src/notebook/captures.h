// In `[count = first(5)]`, `first` has run once the lambda exists. If it gives a number, the lambda
// holds none of its code, and depends on it only for that number's type.
#pragma once

#include "notebook/notebook.h"

typedef struct {
    Tokens type; // empty if the value may hold more than numbers and text
    const Token *end;
} PlainValue;

// The call of a function, or the static, whose name begins at `at` in a lambda's captures.
PlainValue captures_find_plain_value(const Notebook *notebook, const Token *at);
