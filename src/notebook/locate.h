// Finds the line of a cell at which something went wrong while it ran.
#pragma once

#include "compile/compiler.h"

// Puts "In[3]:5: " before the message's first line and the source line after it, for the innermost
// of `frames` that is in the user's text. `frames` are offsets into the object at `object_path`.
void locate_message(Buf *message, const json_t *frames, const char *object_path,
                    const Labels *labels, Frontend *frontend);
