// A function's key spells out the aliases in its parameters, so it must follow them: after
// `using Real = double;` an older f(Real) is what a new f(double) redefines.
#pragma once

#include "notebook/notebook.h"

// Brings keys in line with the aliases in force. Returns whether any changed; the definitions must
// then be replayed.
bool keys_update(Notebook *notebook);
