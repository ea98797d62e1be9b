// A cell's shared object in memory. It is linked without RELRO, so its tables can be rewritten.
#pragma once

#include "base/alloc.h"
#include "protocol/worker.h"

#include <link.h>

typedef struct {
    void *handle;
    struct link_map *map;
    bool is_packed;
} Loaded;

// Runs none of its code. False with the loader's reason in `why`.
bool loaded_open(Loaded *object, const char *path, bool lazy, Buf *why);

// The libraries that it brought in stay, as they may have threads or hold its data.
void loaded_close(const Loaded *object);

// From its load address to its last byte.
size_t loaded_size(const Loaded *object);
// The address at which its writable part begins.
uintptr_t loaded_data_start(const Loaded *object);
// False for the tables that the loader and the unwinder point to.
bool loaded_holds_code_or_data(const Loaded *object, uintptr_t address);
bool loaded_uses_own_thread_storage(const Loaded *object);

// Returns where a reference to `symbol` should lead, or NULL to leave it. `own` is the object's
// own definition, or NULL, and `slot` is where the reference is stored.
typedef void *Resolver(void *context, const char *symbol, void *own, void **slot);
// Passes every reference that the object makes by name through the resolver.
void loaded_bind(const Loaded *object, Resolver *resolve, void *context);

// Where a variable is.
typedef struct {
    size_t module;     // the loader's number for the object that holds a thread_local; else 0
    uintptr_t address; // for a thread_local, its offset in that object's block
} DataPlace;

// Returns where references to a variable that the object defines should lead, or NULL to leave
// them.
typedef const DataPlace *DataResolver(void *context, const char *symbol, DataPlace own);
void loaded_bind_data(const Loaded *object, DataResolver *resolve, void *context);

// A reference that a library makes by name. A stored one is in its data, where code may change it.
typedef struct {
    const Loaded *library;
    const char *symbol;
    enum { USE_ADDRESS, USE_STORED, USE_THREAD_LOCAL } kind;
    uintptr_t *slot; // for a thread_local, the two members of a DataPlace
    uintptr_t addend;
    uintptr_t own; // the library's own definition, or 0
    bool is_users; // it is a cell's, or of a library that was named by its path
} SymbolUse;

typedef void UseVisitor(void *context, const SymbolUse *use);
void loaded_visit(const Loaded *object, UseVisitor *visit, void *context);
// Visits the references of each library that the object names.
void loaded_visit_libraries(const Loaded *object, UseVisitor *visit, void *context);

// The user's own compiled libraries (engine/linked_libraries.h), in the order of a search.
typedef Vec(Loaded) OpenLibraries;

OpenLibraries loaded_open_libraries(const Loaded *object);
// The first definition in them, or 0.
uintptr_t loaded_find_in_libraries(const OpenLibraries *libraries, const char *symbol);
void loaded_close_libraries(OpenLibraries *libraries);

// Adds `distance` to each use, in code too. False, with nothing done, if one cannot reach so far.
bool loaded_move_uses(const Loaded *object, const DirectUse *uses, size_t count, int64_t distance);

// The constructors that the kernel process hid from the loader.
void loaded_initialize(const Loaded *object, size_t bytes);
// Its destructors and atexit functions.
void loaded_finalize(const Loaded *object);
// Keeps the loader from running those when the worker exits.
void loaded_drop_finalizers(const Loaded *object);
