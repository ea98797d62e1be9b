// The worker knows the names of notebook variables only. For a program's, the call itself tells.
#pragma once

#include "base/str.h"

// Replaces the description of an argument (ABI_ARGUMENT) in a message that begins with a function's
// name. `line` is the source of the call. The description stays unless that has a plain name there.
void argument_names_fill(Buf *message, Str line);
