#include "source/statement.h"

bool pragma_among(const Token *token, const char *beginnings) {
    for (Str rest = str_from(beginnings); token->kind == TOKEN_PRAGMA && rest.len;) {
        Str words = str_cut(&rest, ','), after = str_slice(token->text, words.len, SIZE_MAX);
        if (str_equal(str_slice(token->text, 0, words.len), words) &&
            !(after.len && is_name_byte(after.data[0])))
            return true;
    }
    return false;
}

static bool pragma_stands_alone(const Token *pragma) {
    return pragma_among(pragma, "omp barrier,omp taskwait,omp taskyield,omp flush,omp depobj,"
                                "omp threadprivate,omp target update,omp target enter,"
                                "omp target exit,acc wait,acc update,acc enter,acc exit");
}

bool statement_begins_with_pragma(const Token *pragma) {
    if (pragma_among(pragma, "omp,acc"))
        return !pragma_among(pragma, "omp declare,omp begin,omp end,omp requires,acc routine");
    const Token *code = pragma;
    while (code->kind == TOKEN_PRAGMA)
        code++;
    return pragma_among(pragma, "unroll,nounroll,GCC unroll,GCC ivdep,GCC novector") &&
           token_among(code, "for while do");
}

typedef struct {
    size_t ifs, dos; // that may yet get an `else`, or must get a `while`
} OpenHeads;

static const Token *skip_heads(const Token *at, const Token *end, OpenHeads *open) {
    while (at < end && (at = skip_attributes(at)) < end) {
        const Token *condition = at + 1 + token_is(at + 1, "constexpr");
        if (token_among(at, "if for while switch") && token_is(condition, "(")) {
            open->ifs += token_is(at, "if");
            at = token_skip(condition);
        } else if (at->kind == TOKEN_PRAGMA || token_among(at, "do try")) {
            open->dos += token_is(at++, "do");
        } else if (at->kind == TOKEN_WORD && token_is(at + 1, ":")) {
            at += 2;
        } else {
            break;
        }
    }
    return at;
}

const Token *statement_end(Tokens rest) {
    const Token *at = rest.begin, *end = rest.end;
    if (pragma_stands_alone(at)) return at + 1;
    for (OpenHeads open = {0};;) {
        at = skip_heads(at, end, &open);
        at = at < end && token_is(at, "{") ? token_skip(at) : skip_past_semicolon(at, end);
        for (; at < end && open.dos && token_is(at, "while"); open.dos--)
            at = skip_past_semicolon(at, end);
        if (at < end && token_is(at, "catch") && token_is(at + 1, "("))
            at = token_skip(at + 1);
        else if (at < end && open.ifs && token_is(at, "else"))
            open.ifs--, at++;
        else
            return at;
    }
}
