#include "worker/memory/wrappers.h"

#include "base/alloc.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool is_checking = true;

void wrappers_set_checking(bool on) {
    is_checking = on;
}

bool wrappers_are_checking(void) {
    return is_checking;
}

void *wrappers_resolve(const char *symbol, void *next) {
    const Wrapper *const tables[] = {allocation_wrappers, copy_wrappers, heap_wrappers};
    for (size_t i = 0; i < countof(tables); i++) {
        for (const Wrapper *wrapper = tables[i]; wrapper->symbol; wrapper++) {
            if (strcmp(symbol, wrapper->symbol) != 0) continue;
            *wrapper->next = next ? next : dlsym(RTLD_DEFAULT, symbol);
            return *wrapper->next ? wrapper->function : NULL;
        }
    }
    return next;
}
