// The table of instruments, and the simplest of them.
#include "worker/measure/instruments.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "worker/measure/device.h"

// Replies with {"wall": seconds until the device was done, "host": until the code returned}.
static json_t *time_once(const json_t *request, const Subject *subject) {
    (void)request;
    device_wait();
    double start = clock_seconds();
    subject->run(1);
    double returned = clock_seconds();
    device_wait();
    double wall = clock_seconds() - start;
    return json_pack("{sf sf}", "wall", wall, "host", returned - start);
}

const Instrument instrument_time = {.measure = time_once};

const Instrument *instrument_find(InstrumentKind kind) {
    static const Instrument *const instruments[INSTRUMENT_COUNT] = {
        [INSTRUMENT_TIME] = &instrument_time,
        [INSTRUMENT_BENCHMARK] = &instrument_benchmark,
        [INSTRUMENT_PROFILE] = &instrument_profile};
    return instruments[kind];
}
