// Writes a file for people to read and for nvcc to compile: the user's own text, where the other
// files here write tokens.
#pragma once

#include "emit/unit.h"

// What a name is to the preprocessor.
typedef struct {
    Str name;
    Str definition;  // what follows #define, as it was written
    uint64_t hash;   // 0 if it is no macro
    bool sets_aside; // a system header's macro, which other code may still need
} MacroMeaning;

typedef List(MacroMeaning) MacroMeanings;

// One definition, or with no text only macros.
typedef struct {
    Str text;
    MacroMeanings needs;  // before it
    MacroMeanings leaves; // by directives inside it
    const Scope *scope;
    unsigned pack;
    Str host_options;
} Passage;

typedef List(Passage) Passages;

// The tokens of an entry as the file needs them. Those of a definition match the item's one for
// one; a token that must go has no text.
Tokens readable_tokens(const Unit *unit, const UnitEntry *entry);
// For code that has no text of its own, such as one of several functions that a macro made.
Str readable_spell(Tokens tokens, Arena *arena);
// Both arrays are by side. `flags` are nvcc's, for the opening comment.
void readable_write(Buf *out, const Unit *const units[2], const Passages passages[2], Str flags);
