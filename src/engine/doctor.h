#pragma once

#include "base/frontend.h"

// Writes what cudacell finds on this machine, and how to get what it does not. False when cells
// could not run.
bool doctor_report(Frontend *frontend);
