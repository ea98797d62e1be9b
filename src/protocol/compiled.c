#include "protocol/compiled.h"

static bool code_request(Codec codec, CompileRequest *request) {
    codec_str(&codec, &request->source);
    codec_strs(&codec, &request->flags);
    codec_strs(&codec, &request->names);
    codec_bool(&codec, &request->may_minimize);
    return codec_decoded(&codec);
}

static bool code_compiled(Codec codec, Compiled *compiled) {
    codec_bool(&codec, &compiled->succeeded);
    codec_str(&codec, &compiled->log);
    codec_str(&codec, &compiled->ptx);
    codec_str(&codec, &compiled->binary);
    codec_strs(&codec, &compiled->symbols);
    return codec_decoded(&codec);
}

void compile_request_encode(const CompileRequest *request, Buf *out) {
    code_request(codec_encoder(out), (CompileRequest *)request);
}

void compiled_encode(const Compiled *compiled, Buf *out) {
    code_compiled(codec_encoder(out), (Compiled *)compiled);
}

bool compile_request_decode(Str bytes, Arena *arena, CompileRequest *request) {
    *request = (CompileRequest){0};
    return code_request(codec_decoder(bytes, arena), request);
}

bool compiled_decode(Str bytes, Arena *arena, Compiled *compiled) {
    *compiled = (Compiled){0};
    return code_compiled(codec_decoder(bytes, arena), compiled);
}
