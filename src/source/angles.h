// For brackets.c: which of several < were comparisons, when there are too few > to close them all.
#pragma once

#include "base/map.h"
#include "source/token.h"

// Whether `word` is declared as a number here, as in `int N,` or `constexpr size_t D =`.
bool angles_declares_number(const Token *word, const Token *next);
// Nothing up to `end` closes the < at `open`. If a later < looks more like a comparison, that one
// gives up its >. `numbers` holds the words that were declared as numbers.
void angles_settle(Token *open, Token *end, const Map *numbers);
