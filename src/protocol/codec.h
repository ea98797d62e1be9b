// Turns a struct into bytes and back. One function lists the struct's members, and serves both
// directions, so that the two processes cannot disagree about a message:
//
//     static void code_point(Codec *codec, Point *point) {
//         codec_real(codec, &point->x);
//         codec_str(codec, &point->label);
//     }
//
// Decoding is strict. Each value carries its type, and a value that is missing, of another type or
// out of its range makes the whole message malformed, as do bytes that are left over.
#pragma once

#include "base/arena.h"

typedef struct {
    Buf *out;     // NULL when decoding
    Str rest;     // what is left to decode
    Arena *arena; // holds the decoded texts and lists
    bool is_malformed;
} Codec;

static inline Codec codec_encoder(Buf *out) {
    return (Codec){.out = out};
}

// Decode into a zeroed struct.
static inline Codec codec_decoder(Str bytes, Arena *arena) {
    return (Codec){.rest = bytes, .arena = arena};
}

// Whether the bytes were one whole, well-formed value.
static inline bool codec_decoded(const Codec *codec) {
    return !codec->is_malformed && !codec->rest.len;
}

void codec_bool(Codec *codec, bool *value);
void codec_int(Codec *codec, int *value);
void codec_u32(Codec *codec, uint32_t *value);
// Also for a size_t.
void codec_u64(Codec *codec, uint64_t *value);
// NaN and the infinities too.
void codec_real(Codec *codec, double *value);
// Any bytes. Once decoded they end in a NUL beyond their length, and are aligned for any type.
void codec_str(Codec *codec, Str *value);
void codec_strs(Codec *codec, StrList *list);
// Makes the message malformed unless what was decoded so far meets a rule of its own.
void codec_require(Codec *codec, bool rule);

// An enum whose values are 0 to `count` - 1.
#define codec_enum(codec, value, count) codec_below(codec, (unsigned *)(value), count)

// A List, with the function for one of its items.
#define codec_list(codec, list, code_item)                                                         \
    do {                                                                                           \
        void *room = codec_length(codec, &(list)->len, sizeof *(list)->items);                     \
        if (room) (list)->items = room;                                                            \
        for (size_t index = 0; index < (list)->len; index++)                                       \
            code_item(codec, &(list)->items[index]);                                               \
    } while (0)

// For the two macros.
void codec_below(Codec *codec, unsigned *value, unsigned count);
void *codec_length(Codec *codec, size_t *len, size_t item_size);
