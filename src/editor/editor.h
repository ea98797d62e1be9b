// Help with a cell that is being typed. Nothing here runs or compiles it.
#pragma once

#include "editor/answers.h"
#include "editor/reference.h"
#include "engine/engine.h"

typedef struct {
    Engine *engine; // borrowed, for the notebook's names
    Reference reference;
} Editor;

// `cursor` is a byte offset.
Completions editor_complete(Editor *editor, Str code, size_t cursor);
// Appends plain text about the name at the cursor. False when nothing is known of it.
bool editor_inspect(Editor *editor, Str code, size_t cursor, Buf *text);
// Pages what is known of NAME if the cell is `NAME?`, or sets the failure. False for any other
// cell.
bool editor_answer_question(Editor *editor, Str code, Frontend *frontend, Failure *failure);
// For incomplete code, `indent` is the number of spaces to begin the next line with.
Completeness editor_completeness(Str code, size_t *indent);
