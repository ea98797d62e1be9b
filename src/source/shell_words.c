#include "source/shell_words.h"

#include "source/token.h"

static size_t blank_length(Str text) {
    if (str_starts(text, "\\\n") || str_starts(text, "\\\r")) return 2;
    return str_starts(text, "\n") || str_starts(text, "\r") ? 1 : lexer_space_length(text);
}

Str shell_words_skip_blanks(Str text) {
    for (size_t len; (len = blank_length(text));)
        text = str_slice(text, len, text.len);
    return text;
}

bool shell_words_take(Str *rest, Str *word, Arena *arena, Failure *failure) {
    Buf bytes = {0};
    char quote = 0;
    size_t at = 0;
    for (; at < rest->len && (quote || !blank_length(str_slice(*rest, at, rest->len))); at++) {
        char c = rest->data[at];
        bool escapes = c == '\\' && at + 1 < rest->len && quote != '\'' &&
                       (!quote || strchr("\"\\$`", rest->data[at + 1]));
        if (escapes)
            buf_putc(&bytes, rest->data[++at]);
        else if (quote ? c == quote : c == '"' || c == '\'')
            quote = quote ? 0 : c;
        else
            buf_putc(&bytes, c);
    }
    *word = arena_str(arena, buf_str(&bytes));
    buf_free(&bytes);
    if (quote)
        return failure_set(failure, FAILURE_USAGE, "a %c quote is not closed in: %.*s", quote,
                           STR_ARG(str_slice(*rest, 0, 200)));
    *rest = str_slice(*rest, at, rest->len);
    return true;
}

const char **shell_words_split(Str text, Arena *arena, Failure *failure) {
    Vec(const char *) words = {0};
    bool ok = true;
    for (Str word; ok && (text = shell_words_skip_blanks(text)).len;) {
        ok = shell_words_take(&text, &word, arena, failure);
        vec_push(&words, word.data);
    }
    vec_push(&words, NULL);
    const char **kept =
        ok ? arena_copy(arena, (void *)words.items, words.len * sizeof *words.items) : NULL;
    vec_free(&words);
    return kept;
}
