// cudacell-worker: the process in which user code runs. engine/worker_link.c starts it.
#include "base/subprocess.h"
#include "worker/console.h"
#include "worker/guard.h"
#include "worker/run.h"
#include "worker/runtime.h"
#include "worker/unload.h"

#include <stdio.h>
#include <sys/resource.h>

// False once the kernel process has gone.
static bool serve_request(void) {
    Arena arena = {0};
    WorkerMessage request;
    Receipt receipt = worker_message_receive(SUBPROCESS_CHANNEL_FD, NULL, &arena, &request);
    if (receipt == RECEIVED && request.kind == MESSAGE_RUN)
        run_cell(&request.run);
    else if (receipt == RECEIVED && request.kind == MESSAGE_DESTROY)
        run_destructors(request.destroy);
    else if (receipt != RECEIVED_NOTHING)
        console_refuse_message();
    arena_free(&arena);
    return receipt == RECEIVED;
}

int main(int argc, char **argv) {
    DeviceMode mode;
    if (argc != 6 || !device_mode_parse(str_from(argv[1]), &mode)) {
        fputs("cudacell-worker is started by the cudacell kernel\n", stderr);
        return 2;
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    console_open();
    Arena arena = {0};
    Greeting greeting = runtime_open(
        &(RuntimeChoice){mode, (int)strtol(argv[2], NULL, 10), argv[3], argv[4], argv[5]}, &arena);
    guard_install();
    console_send(&(WorkerMessage){MESSAGE_GREETING, .greeting = greeting});
    arena_free(&arena);
    if (!greeting.has_device) return 0;
    runtime_await_first_cell(SUBPROCESS_CHANNEL_FD);
    while (serve_request())
        unload_unused();
    return 0;
}
