#include "protocol/peaks.h"

void peaks_code(Codec *codec, Peaks *peaks) {
    codec_real(codec, &peaks->bandwidth);
    codec_real(codec, &peaks->flops);
    codec_real(codec, &peaks->cache);
}
