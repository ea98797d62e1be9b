// The executor finds races with the host by protecting managed and pinned pages, and a system call
// on such a page fails. So the watch ends when a cell could make one.
#pragma once

#include "base/checks.h"

// Before the cell's object is bound.
void host_watch_begin_cell(SanitizeMode mode);
// For each symbol that the object imports. Returns a stand-in for it, or NULL.
void *host_watch_resolve(const char *symbol);
