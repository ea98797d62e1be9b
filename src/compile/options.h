// nvcc-style flags, sorted by which compiler each is for.
#pragma once

#include "base/arena.h"
#include "base/subprocess.h"
#include "compile/architecture.h"
#include "protocol/failure.h"

// Empty when zeroed.
typedef struct {
    Arena arena;
    Argv given; // one word each, with absolute paths: adding these to empty options makes a copy
    Argv host, device, link;
    Argv nvcc;                     // for nvcc alone, as NVRTC lacks them
    Argv link_files;               // see link_flags_find_files
    Argv include_directories;      // absolute; ends in NULL, unless empty
    size_t system_directory_count; // the last of those, which -isystem gave
    Buf macros;                    // -D, -U and -include as directives
    Buf pending_includes;          // while flags are being added
    unsigned open_files;           // of --options-file, likewise
    bool forwards_unknown;         // flags, to the host compiler
    const char *standard;          // such as "c++20", or NULL for the default
    bool relocatable;              // -rdc, which only nvcc can do
    bool refuses_warnings;         // -Werror, which only nvcc can apply to device code
    bool has_build_step;           // such as --keep, which only a real nvcc acts on
    bool shows_resources;          // -Xptxas -v
    // Device code is built as with -G, for %access and %trace. It means the same, so this is no
    // part of the hash, and no variable starts again because of it.
    bool keeps_names;
    bool links_kernels; // for nvcc: a compiled library defines a kernel that the code declares
    ArchitectureFlags architectures;
} Options;

// `flags` ends in NULL. A later flag overrides an earlier one. After a failure the options are
// half changed, so add to a copy.
bool options_add(Options *options, const char *const *flags, Failure *failure);
// How many of the first words are flags, or their values. `words` ends in NULL.
size_t options_count_leading(const char *const *words);
// Whether a word of nvcc's command line is -arch, -code or -gencode.
bool options_is_architecture_flag(const char *word);
// -I and -isystem, as g++ and nvcc take them. Code that includes no library goes without, and so
// shares its cache entries and precompiled headers with other folders' code.
void options_add_search_flags(const Options *options, Argv *command);
// The path from the root, in the options' arena.
const char *options_absolute(Options *options, const char *path);
void options_copy(Options *copy, const Options *original);
void options_free(Options *options);
const char *options_standard(const Options *options);
// Whether a program with these flags would flush the host's tiny floats to zero.
bool options_flush_on_host(const Options *options);
// Of all that affects compiled code, but for macros and the folders of headers.
uint64_t options_hash(const Options *options);
