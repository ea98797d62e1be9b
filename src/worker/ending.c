#include "worker/ending.h"

#include "base/alloc.h"

#include <stdatomic.h>
#include <stdbool.h>

int __cxa_atexit(void (*function)(void *), void *argument, void *owner);
void __cxa_finalize(void *owner);

typedef struct {
    void (*function)(void *);
    void *argument;
} Handler;

// Its address stands for all cells as the handlers' owner.
static atomic_bool is_dropping;

static void run_handler(void *context) {
    Handler handler = *(Handler *)context;
    free(context);
    if (!is_dropping) handler.function(handler.argument);
}

int ending_register(void (*function)(void *), void *argument, void *object) {
    (void)object;
    Handler *handler = alloc_zeroed(sizeof *handler);
    *handler = (Handler){function, argument};
    return __cxa_atexit(run_handler, handler, &is_dropping);
}

void ending_run_handlers(void) {
    __cxa_finalize(&is_dropping);
}

void ending_drop_handlers(void) {
    is_dropping = true;
    ending_run_handlers();
    is_dropping = false;
}
