// Finds the line of a cell at which something went wrong while it ran.
#pragma once

#include "compile/compiler.h"
#include "protocol/worker.h"

// Puts "In[3]:5: " before the message's first line and the source line after it, for the innermost
// of the incident's frames that is in the user's text.
void locate_message(Buf *message, const Incident *incident, const char *object_path,
                    const Labels *labels, Frontend *frontend);
