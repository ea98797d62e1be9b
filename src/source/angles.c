// Only name lookup can tell a template's < from a comparison, and the system's names are unknown
// here. So each > first goes to the nearest <. That is right in `i < size<2>(x)`, and wrong in
// `Flag<A < B> f()`. Both leave a < over, which is then weighed against those that follow it.
#include "source/angles.h"

#include "source/declaration.h"

bool angles_declares_number(const Token *word, const Token *next) {
    return word->kind == TOKEN_WORD && token_among(next, ", > = ; )") &&
           (token_is_builtin_type(word - 1) || token_is_system_scalar(word - 1));
}

// Positive for a template's bracket, negative for a comparison.
static int weigh(const Token *open, const Map *numbers) {
    enum { CERTAIN = 100, LIKELY = 2 };
    const Token *word = open - 1;
    if (token_among(word, "template ] static_cast const_cast reinterpret_cast dynamic_cast") ||
        token_is(word - 1, "template"))
        return CERTAIN;
    const Token *qualifier = token_is(word - 1, "::") ? word - 2 : NULL;
    bool is_trait = str_ends(word->text, "_t") || str_ends(word->text, "_v");
    int weight = is_trait || (qualifier && token_is(qualifier, "std")) ? LIKELY : 0;
    if (open->spaced && open[1].spaced) weight -= LIKELY;
    if (map_get(numbers, word->text)) weight -= LIKELY;
    return weight - (token_among(word - 1, ". ->") || (qualifier && token_is(qualifier, ">")));
}

// `<3> name` and `<3><<<` cannot be the right side of a comparison.
static bool ends_type_or_kernel(const Token *closer, const Token *end) {
    const Token *next = closer + 1;
    return next < end &&
           (token_is(next, "<<<") || (next->kind == TOKEN_WORD && !token_among(next, "and or")));
}

void angles_settle(Token *open, Token *end, const Map *numbers) {
    Token *comparison = NULL;
    int least = 0;
    bool is_bracket = false;
    for (Token *at = open + 1; at < end; at += token_skip(at) - at) {
        if (!token_opens_template(at)) continue;
        int weight = weigh(at, numbers);
        if (!comparison || weight < least) comparison = at, least = weight;
        is_bracket |= ends_type_or_kernel(token_closer(at), end);
    }
    if (!comparison || weigh(open, numbers) + is_bracket <= least) return;
    // Each < around the comparison takes the > of the next one inside it.
    for (Token *at = open + 1; at <= comparison; at += token_skip(at) - at) {
        if (!token_opens_template(at) || token_closer(at) < comparison) continue;
        open->partner = (uint32_t)(token_closer(at) - open);
        open = at;
    }
    comparison->partner = 0;
}
