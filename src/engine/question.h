// Asks the host compiler about a part of the notebook. The answers are constants in an object that
// is never loaded. It holds nothing else of the job, so the cache has it through most edits.
#pragma once

#include "engine/build.h"

typedef struct {
    const BuildSettings *settings;
    Plan plan;
    Build build;
    ObjectFile answers; // empty if the code did not compile, which the real build will report
} Question;

// The caller then adds what it asks about to the plan's reach.
void question_begin(Question *question, const JobCells *job, Side side,
                    const BuildSettings *settings);
// Writes what was reached. The caller then appends its probes to the build's input.
void question_emit(Question *question);
// False only if the compiler could not run to its end.
bool question_ask(Question *question, Failure *failure);
void question_free(Question *question);
