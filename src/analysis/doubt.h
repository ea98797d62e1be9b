// The reasons to doubt a result, each as a sentence with the figure behind it.
#pragma once

#include "analysis/result.h"

enum { DOUBT_KINDS = 11 };

// Appends the sentence of one kind, if the result deserves it.
bool doubt_describe(const Result *result, size_t kind, Buf *sentence);
