// Libraries: headers that go to the compilers whole, as system headers do. Our preprocessor and
// splitter are for what people type. The index tells the two kinds apart, and notices edits.
#pragma once

#include "base/map.h"
#include "source/header_facts.h"

// One header that a cell includes, with all that it may include in turn.
typedef struct Library {
    const char *path;
    Str name; // by which the search among the folders found it, or empty
    Vec(struct LibraryFile *) files;
    uint64_t stamp;   // changes with any of them
    uint64_t layouts; // a hash of the data members of its classes
    unsigned layout_edits;
    bool needs_nvcc;         // g++ has laid out one of its types differently
    bool needs_earlier_code; // as it uses a name of the notebook's, it is read as the user's own
    unsigned traits;         // of HeaderTrait
    Map namespaces, classes, words, prototypes, externs, tables; // as in HeaderFacts
    Map settings;                                                // the macros that it asks about
} Library;

// Empty when zeroed. A library stays at its address until the index is freed.
typedef struct {
    Map files, libraries; // by real path
    Map folders;          // whether each is a library's
    Map searched;         // the stamps of the folders in which a new header would be found
    Map macros;           // that any library defines
    Map compared;         // the types whose layouts are known to agree (engine/library_layouts.h)
    uint64_t search_hash;
    unsigned edits;   // how often a known file has changed
    unsigned version; // changes when text that was read earlier may now read differently
    Arena arena;
} LibraryIndex;

typedef struct {
    const char *const *directories; // ends in NULL
    size_t system_count;            // the last of them, which -isystem gave
    const char *const *toolkit;     // the folders of CUDA's headers, ending in NULL
} LibrarySearch;

// The library that #include of `name` brings, or NULL if the header is the user's own or the
// system's. `found` is what the search among the user's folders gave.
const Library *library_index_find(LibraryIndex *index, LibrarySearch search, Str name,
                                  FoundHeader found);
// Whether a library includes the file. It must then not be read a second time, as the user's.
bool library_index_owns(const LibraryIndex *index, const char *path);
// Notes that the user's text has included the file.
void library_index_note_read(LibraryIndex *index, const char *path);
// Counts later changes to a compiled library as edits. Returns its stamp; 0 if it is missing.
uint64_t library_index_watch(LibraryIndex *index, const char *path);
// A compiler has read this header. If no library is known to include it, as when macros make its
// name, it is *unlisted*: no stamp covers it, but its changes count as edits from now on.
void library_index_note_compiled(LibraryIndex *index, const char *path);
// Appends the paths of those that exist, a line each.
void library_index_list_unlisted(const LibraryIndex *index, Buf *paths);
// A macro of the compiler's has changed, so the libraries that ask about it may have other types.
void library_index_note_setting(LibraryIndex *index, Str macro);
// From now on, all code that uses the library is for nvcc, and its older values do not fit.
void library_index_require_nvcc(LibraryIndex *index, const Library *library);
// Looks at the files again.
void library_index_refresh(LibraryIndex *index, LibrarySearch search);
void library_index_free(LibraryIndex *index);
