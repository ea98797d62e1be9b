// A cell that does not compile changes nothing, so the next launch runs the kernel from before the
// edit. Its results, or its time, would then pass for the edit's unless the launch says so.
#pragma once

#include "notebook/notebook.h"

// Remembers the device functions that this text, which did not compile, was to redefine.
void failed_edits_record(Notebook *notebook, Span code);
// Appends a line for each such function that the statements reach, if it is still the older one.
void failed_edits_note(const Notebook *notebook, const Items *statements, Buf *notes);
void failed_edits_free(Notebook *notebook);
