// What the kernel process asks of its NVRTC helper, and what any compiler's run comes to.
#pragma once

#include "protocol/codec.h"

typedef struct {
    Str source;
    StrList flags;
    StrList names;     // C++ expressions whose symbols are wanted
    bool may_minimize; // it includes none of CUDA's headers
} CompileRequest;

// Also what the cache stores.
typedef struct {
    bool succeeded;
    Str log;
    Str ptx;         // from NVRTC or nvcc
    Str binary;      // a shared object, or a cubin; empty for the CPU executor's PTX
    StrList symbols; // one for each of the names, empty where there is no such thing
} Compiled;

void compile_request_encode(const CompileRequest *request, Buf *out);
void compiled_encode(const Compiled *compiled, Buf *out);
// What these point to lives in the arena. False when the bytes are malformed.
bool compile_request_decode(Str bytes, Arena *arena, CompileRequest *request);
bool compiled_decode(Str bytes, Arena *arena, Compiled *compiled);
