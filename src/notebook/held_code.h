// An object can hold on to compiled code: through its virtual functions, a function pointer, a
// std::function or a std::any. That code does not follow edits, and neither does the order of a
// std::set. This tells when an object has gone stale.
#pragma once

#include "base/map.h"
#include "notebook/lambda_versions.h"
#include "source/item.h"

struct Notebook;

// Empty when zeroed.
typedef struct {
    bool has_virtuals, has_functions, has_any; // what the object's type lets it hold
    bool has_deleters; // as a std::shared_ptr has, whose type does not show them
    bool only_read; // it holds no code, and was computed from the values of variables and statics
    Strs bases;     // its classes that have virtual functions
    Strs keys;      // the classes by which its sets, maps and heaps are ordered or hashed
    Map roots;      // the names of the code that it may have been given
    Vec(struct HeldPart) parts; // all that those reach, as it was then
    Vec(LambdaVersion) lambdas; // the same for variables
    unsigned age;               // of the notebook's newest cell then
    Arena arena;
} HeldCode;

typedef Vec(Tokens) CodeRanges;

// For an object that is made of the types which the C++ text names.
HeldCode held_code_for(const struct Notebook *notebook, Str types);
static inline bool held_code_is_possible(const HeldCode *held) {
    return held->has_virtuals || held->has_functions || held->has_any || held->has_deleters ||
           held->keys.len;
}
// Notes what may have been put into the object by `code`, and by the definitions that it reached.
void held_code_note(HeldCode *held, const struct Notebook *notebook, const CodeRanges *code,
                    const Items *reached);
// Notes all that running the declaration of the variable `name` uses.
void held_code_note_words(HeldCode *held, const struct Notebook *notebook, Tokens declaration,
                          Str name);
// The object may have been given what another held.
void held_code_copy(HeldCode *held, const struct Notebook *notebook, const HeldCode *other);
// The object has been overwritten.
void held_code_forget(HeldCode *held);
// The name of a definition that has changed since, or nothing. It is valid as long as `held`.
Str held_code_find_stale(const HeldCode *held, const struct Notebook *notebook);
// Appends the reason for dropping an object that holds that definition.
void held_code_describe_stale(Buf *out, Str name);
void held_code_free(HeldCode *held);
