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
// Takes over all that `other` holds, and empties it.
void arena_adopt(Arena *arena, Arena *other);
void arena_free(Arena *arena);

// An array in an arena, or a view of one elsewhere. Empty when zeroed; vec_each visits it.
#define List(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t len;                                                                                \
    }

typedef List(Str) StrList;

// For a list that is empty, or that this macro or list_alloc made. It may move the items.
#define list_push(arena, list, ...)                                                                \
    ((list)->items =                                                                               \
         list_grow(arena, (list)->items, (list)->len, sizeof(__typeof__(*(list)->items))),         \
     (list)->items[(list)->len] = (__VA_ARGS__), (void)(list)->len++)

// Zeroed items for a list of this length.
void *list_alloc(Arena *arena, size_t len, size_t item_size) __attribute__((returns_nonnull));
// Makes room for one more item.
void *list_grow(Arena *arena, void *items, size_t len, size_t item_size)
    __attribute__((returns_nonnull));
