// The commands that work in a terminal. Each returns the exit status, or dies by the signal that
// stopped it. docs/terminal.md describes them.
#pragma once

enum { EXIT_USAGE = 2 };

// `arguments` are the program's, and end in NULL.
int command_run_file(const char *path, const char *const *arguments);
// Fails when cells could not run on this machine.
int command_doctor(void);
