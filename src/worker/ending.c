#include "worker/ending.h"

#include "base/alloc.h"

#include <stdatomic.h>

int __cxa_atexit(void (*function)(void *), void *argument, void *object);

typedef struct {
    void (*function)(void *);
    void *argument;
    size_t cell;
} Handler;

static atomic_size_t running_cell;

static void run_handler(void *context) {
    Handler handler = *(Handler *)context;
    free(context);
    if (handler.cell == running_cell) handler.function(handler.argument);
}

int ending_register(void (*function)(void *), void *argument, void *object) {
    Handler *handler = alloc_zeroed(sizeof *handler);
    *handler = (Handler){function, argument, running_cell};
    return __cxa_atexit(run_handler, handler, object);
}

void ending_drop_handlers(void) {
    running_cell++;
}
