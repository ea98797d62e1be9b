// Results in files: the JSON of --json, and the regression gate of --against.
#pragma once

#include "analysis/result.h"
#include "protocol/failure.h"

// {"format": 1, "device": {...}}, which begins every file that is saved.
json_t *saved_begin(const char *device, bool is_gpu);
// Takes the document and replaces the file in one step. False with the failure set.
bool saved_write(const char *path, json_t *document, Failure *failure);

// The timed ones among `results`, which are not empty and share a device.
json_t *saved_results(const ResultList *results);
// Reads and validates a file of results. NULL with the failure set.
json_t *saved_read(const char *path, Failure *failure);
// Shows the comparison. False with the failure set when a result is slower than the saved one by
// more than `tolerance`, a fraction, or when the file has none of them.
bool saved_compare(const json_t *saved, const char *path, const ResultList *results,
                   double tolerance, Frontend *frontend, Failure *failure);
