// An older definition can stand in the way of a newer one, with no cell left that could mend it:
//
//     In[1]  struct A { int g(); };  int A::g() { return 1; }
//     In[2]  struct A { int g() { return 2; } };
//
// A::g of In[1] comes along with every use of A, and no longer compiles. Only the compiler can tell
// whether such a definition still fits, so it is found from the errors, and dropped with a note.
#pragma once

#include "engine/build.h"

// Sets aside the older definitions that the errors blame. True if there were any.
bool misfits_set_aside(const JobBuild *refused, JobCells *job);
