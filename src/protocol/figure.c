#include "protocol/figure.h"

void figure_code(Codec *codec, Figure *figure) {
    codec_str(codec, &figure->json);
    codec_str(codec, &figure->payload);
}
