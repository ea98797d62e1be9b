// The macros of system headers are left to the compilers. But a few kinds hide where an item ends,
// or what it declares:
//
//     LIST_FOREACH(node, &head, links) { ... }
//     LIST_HEAD(List, Node) head;
//     LIST_HEAD(List, Node);
//
// Others are plain formulas, such as MIN, which kernels use and NVRTC lacks. A look at the system
// headers takes time, so only code of those shapes, or with those names, is asked about.
#pragma once

#include "source/brackets.h"

typedef enum {
    SHAPE_OF_CALL,
    SHAPE_OF_MACRO,          // no function's call can stand there
    SHAPE_OF_CALL_OR_TYPEDEF // it may be a macro that defines a type
} UseShape;

// What stands for the call of a macro. Empty if the word names none, or is to stay.
typedef Tokens (*ExpandUse)(void *context, Tokens call, UseShape shape);

typedef enum { USES_THAT_HIDE, USES_OF_FORMULAS } UseKind;

// Whether the word is written as macros are: in capitals, and longer than a type such as T.
bool macro_uses_is_in_capitals(Str word);
// The same for any token.
bool macro_uses_has_style(const Token *word);
// Whether the word is called, and is the name of such a formula.
bool macro_uses_is_formula(const Token *word);
// Appends the paired tokens, with each use of that kind replaced. False if none was.
bool macro_uses_expand(Tokens code, UseKind kind, ExpandUse expand, void *context, TokenVec *out);
