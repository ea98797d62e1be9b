// Notes: what cudacell says about a cell that is not wrong. They stay off standard error, where a
// notebook would paint them red and nbgrader would give the cell no marks.
#pragma once

#include "base/frontend.h"

// Shows one, after "note: ".
void note_show(Frontend *frontend, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Shows any that were collected, as lines that begin with "note: ", and empties the buffer.
void notes_show(Frontend *frontend, Buf *notes);
