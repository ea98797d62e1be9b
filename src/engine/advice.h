// What the user is told of a build: its errors and warnings, and hints for common confusions.
#pragma once

#include "engine/build.h"

// Sets the failure from the built's errors.
void advice_fail(const JobBuild *built, const JobCells *job, const Labels *labels,
                 Failure *failure);
// Appends the warnings about the job's own text, and notes on what it changed.
void advice_warnings(const JobBuild *built, const JobCells *job, Buf *out);
// Appends notes on what the job defines.
void advice_notes(const JobCells *job, Buf *out);
// Adds a hint to a failure if the cell reads like Python.
void advice_suspect_python(Span code, Failure *failure);
// Rewrites the loader's complaint about a symbol.
void advice_explain_link_error(Failure *failure);
