// Finds the source of the lines that %profile --counters has counts for.
#pragma once

#include "base/json.h"
#include "engine/engine.h"

// Gives the files in the "lines" of `kernels` the names that the user knows, such as In[3], and
// shows the annotated listing, if there are any lines.
void counted_source_show(Engine *engine, Frontend *frontend, json_t *kernels);
