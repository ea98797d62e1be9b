// A cell's exit handlers count only while it runs: for a child that it forks, or for exit() on
// another thread. Afterwards they could destroy a variable or a program's globals a second time.
// Those of libraries and outside profilers always run.
#pragma once

// The stand-in for __cxa_atexit, in cells.
int ending_register(void (*function)(void *), void *argument, void *object);
// None of the handlers registered so far will run.
void ending_drop_handlers(void);
// Runs them, as exit() does.
void ending_run_handlers(void);
