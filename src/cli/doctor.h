#pragma once

// Prints what cudacell finds on this machine, and how to get what it does not. Returns the exit
// status: non-zero when cells could not run.
int doctor_run(void);
