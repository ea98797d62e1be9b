// The front end for a shell: output goes to this process's own streams, and displays become text.
#pragma once

#include "base/alloc.h"
#include "base/frontend.h"

// A display that may still be updated, in its latest form.
typedef struct {
    char *id;
    Buf text;
} HeldDisplay;

typedef struct {
    Frontend frontend;
    Vec(HeldDisplay) held;
    bool is_mid_line[2];  // by Stream
    bool draws_previews;  // standard error is a terminal that can erase
    size_t preview_lines; // on the screen now
    int output_error;     // the errno of a write to standard output that failed
} Terminal;

// Also takes over the signals. The terminal must stay where it is until it is closed.
void terminal_open(Terminal *terminal);
// Prints the displays that were waiting for updates.
void terminal_settle(Terminal *terminal);
// Returns the exit status: `status`, unless output was lost. After a signal it does not return.
int terminal_close(Terminal *terminal, int status);
