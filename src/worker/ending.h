// The worker's orderly end. Libraries and outside profilers get to run their exit handlers. Cells
// do not: variables that were replaced have been destroyed already.
#pragma once

// The stand-in for __cxa_atexit, in cells.
int ending_register(void (*function)(void *), void *argument, void *object);
_Noreturn void ending_exit(void);
