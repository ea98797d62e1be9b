// Declarations of variables, parameters and registers, which share one syntax.
#pragma once

#include "cpu/ptx/lexer.h"
#include "cpu/ptx/program.h"

typedef struct {
    Type type;
    uint64_t align, vector;
    bool managed;
} Attributes;

// SPACE_GENERIC unless `directive` is .global, .shared or the like.
Space declaration_space(Str directive);
// Reads what stands between the state space and the name.
bool declaration_attributes(Lexer *lexer, Attributes *attributes);
// Reads a name with its array bounds. The variable lives in `arena`; NULL on bad syntax.
PtxVariable *declaration_variable(Lexer *lexer, Arena *arena, Space space, Attributes attributes);
// Reads what follows the `=`.
bool declaration_initialiser(Lexer *lexer, Arena *arena, PtxVariable *variable, Type type);
// Gives `variable` the next aligned offset of an area that has `used` bytes. False past `limit`.
bool declaration_place(PtxVariable *variable, uint32_t *used, uint32_t limit);
