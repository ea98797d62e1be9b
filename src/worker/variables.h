// The values of notebook variables, and the statics that cells share.
#pragma once

#include "protocol/worker.h"

// The variables declared since the last call.
NewVariables variables_take_new(Arena *arena);
// Ends a value that has been replaced or dropped. It runs the user's destructor.
void variables_destroy(uint64_t generation);
// Where a function's reference to a variable leads, or NULL if the symbol names none. The slot is
// kept up to date when the variable is declared again.
void *variables_resolve(const char *symbol, void **slot);
// The name of a pointer variable that points into [base, base + size), or NULL.
const char *variables_pointing_into(const char *base, size_t size, const char **pointer);

// The name of the variable that code looked for at `address`, when it had no value; or NULL.
const char *variables_absent_at(const void *address);

// The first copy of a static, by symbol and version; `own` becomes it if there is none yet.
void *variables_share(const char *symbol, uint64_t version, void *own);
