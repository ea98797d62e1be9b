// Memory that is released all at once.
#pragma once

#include "base/str.h"

// Empty when zeroed.
typedef struct {
    struct ArenaBlock *newest;
} Arena;

// Zeroed, and aligned for any type.
void *arena_alloc(Arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *bytes, size_t size) __attribute__((returns_nonnull));
// These copies end in a NUL beyond their length.
Str arena_str(Arena *arena, Str text);
Str arena_printf(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
Str arena_vprintf(Arena *arena, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));
void arena_free(Arena *arena);
