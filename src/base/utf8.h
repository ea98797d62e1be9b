// UTF-8, for text that may not be.
#pragma once

#include "base/str.h"

// Decodes the first character and returns its length, or 0 if the bytes are not a whole valid one.
size_t utf8_decode(Str text, uint32_t *code_point);
void utf8_encode(Buf *out, uint32_t code_point);
bool utf8_valid(Str text);
// Appends `text` with U+FFFD for each invalid byte.
void utf8_repair(Buf *out, Str text);
// How many last bytes (at most 3) begin a character that more bytes could complete.
size_t utf8_unfinished(Str text);
// Code points in `text`; an invalid byte counts as one.
size_t utf8_count(Str text);
// The byte offset of a code point, clamped to the length.
size_t utf8_offset(Str text, size_t code_points);
// The columns that `text` takes in a terminal: 2 for a Chinese character, 0 for a combining accent.
// An invalid byte or a control character takes 1.
size_t utf8_width(Str text);
// The length in bytes of the longest start of `text` that fits in so many columns.
size_t utf8_fit(Str text, size_t columns);
// Appends as much of `text` as fits in so many columns, and an ellipsis if it has more.
void utf8_shorten(Buf *out, Str text, size_t columns);
