// The input is one message between the processes, without its frame. Whatever a decoder takes must
// encode to the same bytes, and a figure that it takes must be safe to draw.
#include "fuzz.h"

#include "protocol/compiled.h"
#include "protocol/worker.h"
#include "render/figure.h"

#include <assert.h>

static void ignore_display(Frontend *frontend, const Display *display) {
    (void)frontend;
    (void)display;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Str bytes = {(const char *)data, size};
    Arena arena = {0};
    Buf again = {0};
    WorkerMessage message;
    CompileRequest request;
    Compiled compiled;
    if (worker_message_decode(bytes, &arena, &message)) {
        worker_message_encode(&message, &again);
        if (message.kind == MESSAGE_FIGURE)
            figure_show(&(Frontend){.display = ignore_display}, &message.figure);
    } else if (compile_request_decode(bytes, &arena, &request)) {
        compile_request_encode(&request, &again);
    } else if (compiled_decode(bytes, &arena, &compiled)) {
        compiled_encode(&compiled, &again);
    }
    assert(!again.len || str_equal(buf_str(&again), bytes));
    buf_free(&again);
    arena_free(&arena);
    return 0;
}
