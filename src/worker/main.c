// cudacell-worker: the process in which user code runs. notebook/worker_link.c starts it.
#include "base/channel.h"
#include "base/subprocess.h"
#include "worker/console.h"
#include "worker/guard.h"
#include "worker/run.h"
#include "worker/runtime.h"

#include <stdio.h>
#include <sys/resource.h>

int main(int argc, char **argv) {
    if (argc != 6) {
        fputs("cudacell-worker is started by the cudacell kernel\n", stderr);
        return 2;
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    console_open();
    json_t *greeting = runtime_open(
        &(RuntimeChoice){argv[1], (int)strtol(argv[2], NULL, 10), argv[3], argv[4], argv[5]});
    bool usable = !json_object_get(greeting, "error");
    guard_install();
    console_send(greeting, (Str){0});
    if (usable) runtime_await_first_cell(SUBPROCESS_CHANNEL_FD);
    Buf image = {0};
    for (json_t *request; usable && (request = channel_receive(SUBPROCESS_CHANNEL_FD, &image));) {
        if (str_is(json_get_str(request, "type"), "run"))
            run_cell(request, buf_str(&image));
        else
            run_destructors(request);
        json_decref(request);
        buf_free(&image);
    }
    return 0;
}
