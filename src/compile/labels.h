// In generated code a cell is not called In[3] but by a label, In[#...], made from the identity of
// the definition. Running a cell again then gives the same text, which the cache knows. Labels turn
// back into names in all that the user sees.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "source/source.h"

// Empty when zeroed.
typedef struct {
    Map sources; // label to Source
    Arena arena;
} Labels;

enum { LABEL_LENGTH = 17 };
#define LABEL_START "In[#"

// The label with this id now stands for `source`. Id 0 is the running cell.
Str labels_assign(Labels *labels, uint64_t id, Source *source);
// The name for a file in generated code: its path, unless a compiler would garble that.
Str labels_assign_file(Labels *labels, Source *file);
// The source that a compiler or a debugger calls `name`, or NULL.
Source *labels_find(const Labels *labels, Str name);
// Appends `text` with each label replaced by its name.
void labels_resolve(const Labels *labels, Str text, Buf *out);
// The same, and without the names that only generated code has: a message for the user.
void labels_translate(const Labels *labels, Str text, Buf *out);
void labels_free(Labels *labels);
