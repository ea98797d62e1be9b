// A notebook's definitions stand at global scope. One whose name a header has too, such as `y0`
// or `time`, is spelled with a prefix wherever the notebook uses it, and so hides the header's.
#pragma once

#include "emit/unit.h"

// The name as the unit spells it.
Str own_names_spell(const Unit *unit, Str name);
// The same for each word of some code. `item` is the definition that it is, or NULL.
Tokens own_names_apply(const Unit *unit, const Item *item, Tokens code);
Str own_names_apply_to_text(const Unit *unit, Str text);

// Some clashes are legal C++ that would not mean the notebook's definition. Code to write before
// and after a definition makes each of those an error, from which the engine learns of it.
typedef struct {
    Tokens before, after;
} Claim;

Claim own_names_claim(const Unit *unit, const Item *item);
