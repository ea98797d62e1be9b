// A value is a letter for its type and then its bytes, in this machine's order. Encoding never
// writes to the struct, and after a fault decoding leaves the other members zeroed.
#include "protocol/codec.h"

static Str take(Codec *codec, size_t size) {
    codec_require(codec, size <= codec->rest.len);
    if (codec->is_malformed) return (Str){0};
    Str taken = str_slice(codec->rest, 0, size);
    codec->rest = str_slice(codec->rest, size, codec->rest.len);
    return taken;
}

static void code_scalar(Codec *codec, char type, void *value, size_t size) {
    if (codec->out) {
        buf_putc(codec->out, type);
        buf_add(codec->out, (Str){value, size});
        return;
    }
    Str bytes = take(codec, 1 + size);
    codec_require(codec, bytes.len && bytes.data[0] == type);
    if (bytes.len && !codec->is_malformed) memcpy(value, bytes.data + 1, size);
}

void codec_require(Codec *codec, bool rule) {
    codec->is_malformed |= !rule;
}

void codec_bool(Codec *codec, bool *value) {
    uint8_t byte = *value;
    code_scalar(codec, 'b', &byte, sizeof byte);
    codec_require(codec, byte <= 1);
    if (!codec->out) *value = byte == 1;
}

void codec_int(Codec *codec, int *value) {
    code_scalar(codec, 'i', value, sizeof *value);
}

void codec_u32(Codec *codec, uint32_t *value) {
    code_scalar(codec, 'u', value, sizeof *value);
}

void codec_u64(Codec *codec, uint64_t *value) {
    code_scalar(codec, 'U', value, sizeof *value);
}

void codec_real(Codec *codec, double *value) {
    code_scalar(codec, 'r', value, sizeof *value);
}

void codec_below(Codec *codec, unsigned *value, unsigned count) {
    code_scalar(codec, 'e', value, sizeof *value);
    codec_require(codec, *value < count);
    if (!codec->out && codec->is_malformed) *value = 0;
}

void codec_str(Codec *codec, Str *value) {
    code_scalar(codec, 's', &value->len, sizeof value->len);
    if (codec->out)
        buf_add(codec->out, *value);
    else
        *value = arena_str(codec->arena, take(codec, value->len));
}

void codec_strs(Codec *codec, StrList *list) {
    codec_list(codec, list, codec_str);
}

void *codec_length(Codec *codec, size_t *len, size_t item_size) {
    code_scalar(codec, 'l', len, sizeof *len);
    if (codec->out) return NULL;
    // Every item takes some bytes, so a false length cannot ask for much memory.
    codec_require(codec, *len <= codec->rest.len);
    if (codec->is_malformed) *len = 0;
    return list_alloc(codec->arena, *len, item_size);
}
