#include "notebook/captures.h"

#include "emit/tokens.h"

#define PLAIN_WORDS                                                                                \
    "static inline extern const __host__ __device__ :: < > >> & std string vector "                \
    "size_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t"

// Of a function's result, or of a static. Empty unless it is plain.
static Tokens plain_type_of(const Notebook *notebook, const Item *item) {
    if ((item->kind != ITEM_FUNCTION && item->kind != ITEM_GLOBAL) || !item->declarator.name ||
        (item->kind == ITEM_GLOBAL && token_is(item->declarator.full_name.end, "[")))
        return (Tokens){0};
    Tokens type = {item->tokens.begin, item->declarator.full_name.begin};
    for (const Token *at = type.begin; at < type.end; at++) {
        bool is_plain = token_is_builtin_type(at) || token_among(at, PLAIN_WORDS);
        if (!is_plain || token_is(at, "auto") || notebook_find(notebook, SIDE_HOST, at->text))
            return (Tokens){0};
    }
    return type;
}

static bool are_alike(Tokens a, Tokens b) {
    while (a.begin < a.end && b.begin < b.end && str_equal(a.begin->text, b.begin->text))
        a.begin++, b.begin++;
    return a.begin == a.end && b.begin == b.end;
}

PlainValue captures_find_plain_value(const Notebook *notebook, const Token *at) {
    const Token *name = NULL, *end = token_is_unqualified(at) ? skip_name(at, &name) : at;
    const Items *named = name ? notebook_find(notebook, SIDE_HOST, name->text) : NULL;
    if (!named || notebook_variable(notebook, name->text)) return (PlainValue){0};
    Tokens type = plain_type_of(notebook, named->items[0]);
    vec_each (item, named)
        if (((*item)->kind == ITEM_FUNCTION) != token_is(end, "(") ||
            !are_alike(type, plain_type_of(notebook, *item)))
            return (PlainValue){0};
    return (PlainValue){type, token_is(end, "(") ? token_skip(end) : end};
}
