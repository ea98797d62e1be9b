#include "engine/argument_names.h"

#include "protocol/abi.h"
#include "source/token.h"

// Empty unless the line has exactly one call of the function.
static Tokens find_argument(Tokens line, Str function, int index) {
    const Token *at = NULL;
    for (const Token *token = line.begin; token < line.end; token++) {
        if (!str_equal(token->text, function) || !token_is(token + 1, "(")) continue;
        if (at) return (Tokens){0};
        at = token + 2;
    }
    const Token *start = at;
    for (int depth = 0; at && at < line.end && depth >= 0; at++) {
        if (depth == 0 && token_among(at, ", )")) {
            if (index-- == 0) return (Tokens){start, at};
            start = at + 1;
        }
        depth += token_among(at, "( [ {") - token_among(at, ") ] }");
    }
    return (Tokens){0};
}

// "h" of "(void *)h" or of "h.data()", and "state->h" as it is. Empty for other expressions.
static Tokens plain_name(Tokens argument) {
    if (argument.begin == argument.end) return argument;
    if (token_is(argument.begin, "("))
        while (argument.begin < argument.end && !token_is(argument.begin++, ")")) {
        }
    argument.begin += token_is(argument.begin, "&");
    if (argument.end - argument.begin > 4 && token_among(argument.end - 3, "data get") &&
        token_is(argument.end - 1, ")"))
        argument.end -= 4;
    for (const Token *at = argument.begin; at < argument.end; at++)
        if ((at - argument.begin) % 2 ? !token_among(at, ". -> ::") : at->kind != TOKEN_WORD)
            return (Tokens){0};
    return argument;
}

void argument_names_fill(Buf *message, Str line) {
    Str after = buf_str(message), before = str_cut(&after, ABI_ARGUMENT),
        description = str_cut(&after, ABI_ARGUMENT), words = before;
    if (!description.len || !isdigit((unsigned char)*description.data)) return;
    Arena arena = {0};
    Tokens name = plain_name(find_argument(tokens_from_text(line, &arena), str_cut(&words, ' '),
                                           *description.data - '0'));
    Buf filled = {0};
    buf_add(&filled, before);
    if (name.begin >= name.end) buf_add(&filled, str_slice(description, 1, description.len));
    for (const Token *at = name.begin; at < name.end; at++)
        buf_add(&filled, at->text);
    buf_add(&filled, after);
    buf_free(message);
    *message = filled;
    arena_free(&arena);
}
