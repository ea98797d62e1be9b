// The linker's part of the options. Libraries and folders look the same there, however they were
// given: by -l, by -Xlinker -l or by -Xcompiler -Wl,-l.
#pragma once

#include "compile/options.h"

// Whether the word names an archive, an object file or a shared library.
bool link_flags_is_file(Str word);
// Takes such a file, -lNAME, -LFOLDER, or any other word for the linker.
void link_flags_add(Options *options, Str word);
// Takes such words with commas or spaces between them.
void link_flags_add_list(Options *options, Str words);
// Fills `options->link_files` with the path of the file that each of `options->link` names. It is
// NULL for any other flag, and for a shared library of the system's.
void link_flags_find_files(Options *options);
