// The host/device split: each item, rewritten for the compiler that will see it.
#pragma once

#include "source/item.h"

// Made on first use, and kept in the item.
const Form *item_form(Item *item, FormKind kind);

// For an item whose kind has changed.
void item_forget_forms(Item *item);

// Whether it is, or has a member that is, device code or data.
bool item_has_device_code(const Item *item);
bool item_launches_on_device(const Item *item);
// What in it NVRTC cannot compile, such as "an extended lambda", or NULL.
const char *item_needs_nvcc(const Item *item);
// Whether it is a const that is taken for a compile-time constant only by the look of it.
bool form_guesses_constant(const Item *item);
// Whether a variable's type depends on its initialiser.
bool item_type_is_deduced(const Item *item);
// Whether it may have a static that is initialised when its object is loaded.
bool item_runs_initializer(const Item *item);

// The functions below return tokens that live as long as the item.

// A function's form without its body and default arguments.
Tokens form_prototype(Item *function, FormKind kind);
// Declares a device variable that another module defines, as a reference for the worker to set. Its
// type must not be deduced.
Tokens form_device_reference(Item *variable);
// An expression with its integers widened, so that 2*N*N*N cannot overflow.
Tokens form_widened(Item *expression, const Names *names);

// Appends, once each, the words that may name items. `skip` is a word to pass over, or NULL.
void form_collect_uses(Strs *uses, Tokens tokens, const Token *skip);
