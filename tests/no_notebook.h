// What the preprocessor and the splitter are told when they read a text by itself.
#pragma once

#include "source/item.h"

static inline const Macro *no_macro(void *context, Str name, MacroUse use) {
    (void)context, (void)name, (void)use;
    return NULL;
}

static inline long no_test(void *context, Str test, Str argument) {
    (void)context, (void)test, (void)argument;
    return 0;
}

static inline const Macro *no_system_macro(void *context, Str name, const Includes *includes) {
    (void)context, (void)name, (void)includes;
    return NULL;
}

static inline const Item *no_item(void *context, Str name) {
    (void)context, (void)name;
    return NULL;
}

static inline const Item *no_item_in(void *context, Str path, Str name) {
    (void)path;
    return no_item(context, name);
}
