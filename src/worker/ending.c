#include "worker/ending.h"

#include "base/alloc.h"

#include <stdbool.h>

int __cxa_atexit(void (*function)(void *), void *argument, void *object);

typedef struct {
    void (*function)(void *);
    void *argument;
} Handler;

static bool is_ending;

static void run_handler(void *context) {
    Handler handler = *(Handler *)context;
    free(context);
    if (!is_ending) handler.function(handler.argument);
}

int ending_register(void (*function)(void *), void *argument, void *object) {
    Handler *handler = alloc_zeroed(sizeof *handler);
    *handler = (Handler){function, argument};
    return __cxa_atexit(run_handler, handler, object);
}

void ending_exit(void) {
    is_ending = true;
    exit(0);
}
