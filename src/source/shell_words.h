// Words with a shell's quotes and backslashes, as a magic's line and a file of flags have them.
#pragma once

#include "base/arena.h"
#include "protocol/failure.h"

Str shell_words_skip_blanks(Str text);
// Takes one word off the front of `rest`, which must not begin with a blank.
bool shell_words_take(Str *rest, Str *word, Arena *arena, Failure *failure);
// The list ends in NULL. NULL if a quote is not closed.
const char **shell_words_split(Str text, Arena *arena, Failure *failure);
