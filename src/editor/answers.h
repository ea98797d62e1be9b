// What the editor answers with.
#pragma once

#include "base/alloc.h"

typedef struct {
    char *text;
    const char *type; // a literal: "function", "variable", "class", "keyword", "magic", "path", ...
} Completion;

typedef struct {
    Vec(Completion) matches;
    size_t start, end; // the bytes that a match replaces
} Completions;

void completions_free(Completions *completions);

typedef enum { CODE_COMPLETE, CODE_INCOMPLETE, CODE_INVALID } Completeness;
