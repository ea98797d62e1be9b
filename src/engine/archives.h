// Each cell would get its own copy of an archive or an object file, with variables that start
// afresh. So they are made into one shared library, and cells link with that. The options must have
// their `link_files`.
#pragma once

#include "compile/references.h"
#include "engine/settings.h"

// Whether a linker's input is such a file. CUDA's own are not: a cell gets those in other ways.
bool archive_is_shareable(const char *path);
// The path of that library, in the options' arena; NULL if the files cannot be linked into one.
// `stamp` changes with them.
const char *archives_join(const Argv *paths, uint64_t stamp, Options *options,
                          const BuildSettings *settings);
// Takes out the files that cannot be joined even alone. Returns one of those, or NULL.
const char *archives_leave_out_unfit(Argv *paths, Options *options, const BuildSettings *settings);
// Puts it among the linker's flags, as a copy that can be loaded while its `references` are
// missing. Returns the path of that copy, or NULL.
const char *archives_replace(const char *joined, const References *references, Options *options);

// Those of one job. Empty when zeroed.
typedef struct {
    Vec(uint64_t) stamps;
    uint64_t hash;
    const char *unfit;    // one that cells cannot share, or NULL
    const char *obstacle; // why they cannot share the others, or NULL
} ArchiveSet;

// False if the file is in the set already.
bool archive_set_add(ArchiveSet *set, const char *path, uint64_t stamp);
// For a cell that is about to run. Adds a note if it will not see the values that the last one
// left, and moves `present` to `last`.
void archive_set_note(ArchiveSet *last, ArchiveSet *present, Buf *notes);
void archive_set_free(ArchiveSet *set);
