// Which launches get the slower checks, and for how long. executor.h has the rest of this file.
#pragma once

#include "cpu/exec/machine.h"

// Sets the run's `checks` and `checks_end`.
void checking_begin_launch(Run *run);
// Between turns: switches the run's checks off if their time is up. True while they are on.
bool checking_continues(Run *run);
void checking_end_launch(Run *run);
// Takes over the text as the run's `held_report`, if it is the first.
void checking_hold(Run *run, char *report);
// Whether a warning about `place` would be dropped: it was given already, or too many others were.
bool checking_has_warned(uint64_t place);
// Takes over the text.
void checking_warn(uint64_t place, char *report);
