// Where a statement ends, and which pragmas belong to it.
#pragma once

#include "source/declaration.h"

// The token after the statement that begins `rest`.
const Token *statement_end(Tokens rest);
// Whether the pragma is a statement, as `omp barrier` is, or a part of the one below it.
bool statement_begins_with_pragma(const Token *pragma);
// Whether the token is a pragma that begins with one of these, which commas separate.
bool pragma_among(const Token *token, const char *beginnings);
