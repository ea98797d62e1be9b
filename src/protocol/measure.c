#include "protocol/measure.h"

#include <stdlib.h>

void measure_request_code(Codec *codec, MeasureRequest *request) {
    codec_enum(codec, &request->instrument, INSTRUMENT_COUNT);
    codec_str(codec, &request->json);
}

void measurement_code(Codec *codec, Measurement *measurement) {
    codec_enum(codec, &measurement->instrument, INSTRUMENT_COUNT);
    codec_str(codec, &measurement->json);
}

Str interim_dump(Arena *arena, json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT);
    Str kept = arena_str(arena, str_from(text ? text : ""));
    free(text);
    json_decref(value);
    return kept;
}

json_t *interim_load(Str text) {
    return json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL);
}
