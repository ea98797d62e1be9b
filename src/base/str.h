// Bytes with their length: borrowed (Str) and growing (Buf).
#pragma once

#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// May hold NUL bytes, and need not end in one.
typedef struct {
    const char *data;
    size_t len;
} Str;

// The two arguments of a "%.*s".
#define STR_ARG(s) (int)(s).len, (s).len ? (s).data : ""

static inline Str str_from(const char *text) {
    return (Str){text, strlen(text)};
}

static inline bool str_equal(Str a, Str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool str_is(Str s, const char *text) {
    return str_equal(s, str_from(text));
}

// An ASCII letter, a digit or _.
static inline bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

// Bytes [from, to), both clamped to the length.
Str str_slice(Str s, size_t from, size_t to);
Str str_trim(Str s);
bool str_starts(Str s, const char *prefix);
bool str_ends(Str s, const char *suffix);
// The offset of the first match, or -1.
ptrdiff_t str_find(Str s, const char *needle);
bool str_contains(Str s, const char *needle);
// Whether it contains any of the space-separated `parts`.
bool str_contains_any(Str s, const char *parts);
// Whether `word` is one of the space-separated `words`.
bool str_among(Str word, const char *words);
// Returns the bytes before the first `separator`, or all, and moves `rest` past them and it.
Str str_cut(Str *rest, char separator);
// A NUL-terminated copy; the caller frees it.
char *str_copy(Str s);
// Fast, and not for keys that outlive the process. `seed` chains several pieces.
uint64_t str_hash(Str s, uint64_t seed);

// Empty when zeroed. Once anything was added, `data` ends in a NUL beyond `len`.
typedef struct {
    char *data;
    size_t len, cap;
} Buf;

void buf_add(Buf *buf, Str bytes);
void buf_puts(Buf *buf, const char *text);
void buf_putc(Buf *buf, char byte);
void buf_repeat(Buf *buf, char byte, size_t count);
void buf_printf(Buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
void buf_vprintf(Buf *buf, const char *format, va_list args) __attribute__((format(printf, 2, 0)));
void buf_truncate(Buf *buf, size_t len);
void buf_drop_front(Buf *buf, size_t count);
// Takes out each occurrence of `part`, which must not be empty.
void buf_remove_all(Buf *buf, const char *part);
// Views that last until the next change; never NULL.
Str buf_str(const Buf *buf);
const char *buf_text(const Buf *buf);
// Empties the buffer and gives its text to the caller to free.
char *buf_take(Buf *buf);
void buf_free(Buf *buf);
