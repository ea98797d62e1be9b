// The results that %benchmark keeps for %compare, by name, in the order first measured.
#pragma once

#include "analysis/result.h"

typedef struct Results Results;

Results *results_new(void);
// Accepts NULL.
void results_free(Results *results);
// Takes the timed ones of `fresh`, which share a name, in place of any kept under it. Empties it.
void results_keep(Results *results, ResultList *fresh);
const ResultList *results_list(const Results *results);
