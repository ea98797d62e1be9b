// Text to tokens. Pasted text is forgiven here, once for everything downstream: odd spaces, byte-
// order marks and line endings count as plain space, while literals keep their bytes.
#include "source/token.h"

#include "base/utf8.h"

#include <ctype.h>

static const char long_punctuators[] = "<<= >>= ... ->* <=> :: -> ++ -- << >> <= >= == != && || "
                                       "+= -= *= /= %= &= |= ^= ## .* <% %> <: :> %: %:%:";

typedef struct {
    uint32_t first, last;
    const char *name, *instead;
} LookAlike;

static const LookAlike look_alikes[] = {
    {0x2018, 0x201b, "curly single quote", "'"},
    {0x201c, 0x201f, "curly double quote", "\""},
    {0x2010, 0x2012, "typographic hyphen", "-"},
    {0x2013, 0x2013, "en dash", "-"},
    {0x2014, 0x2015, "em dash", "-"},
    {0x2212, 0x2212, "minus sign", "-"},
    {0x2026, 0x2026, "ellipsis", "..."},
    {0x2032, 0x2032, "prime", "'"},
    {0x2033, 0x2033, "double prime", "\""},
    {0x2217, 0x2217, "asterisk operator", "*"},
    {0x2264, 0x2264, "less-or-equal sign", "<="},
    {0x2265, 0x2265, "greater-or-equal sign", ">="},
    {0x00ab, 0x00ab, "angle quote", "<<"},
    {0x00bb, 0x00bb, "angle quote", ">>"},
    {0x00b4, 0x00b4, "acute accent", "'"},
    {0x00d7, 0x00d7, "multiplication sign", "*"},
    {0x037e, 0x037e, "Greek question mark", ";"},
    {0xff01, 0xff5e, "full-width character", "its ASCII form"},
};

static const LookAlike *find_look_alike(uint32_t c) {
    for (size_t i = 0; i < countof(look_alikes); i++)
        if (c >= look_alikes[i].first && c <= look_alikes[i].last) return &look_alikes[i];
    return NULL;
}

size_t lexer_space_length(Str text) {
    uint32_t c = 0;
    size_t len = utf8_decode(text, &c);
    if (len == 0) return text.len && text.data[0] == '\xa0'; // Latin-1's no-break space
    bool space = c == ' ' || c == '\t' || c == '\f' || c == '\v' || c == 0x1a || c == 0xa0 ||
                 c == 0xad || (c >= 0x2000 && c <= 0x200f) || (c >= 0x2028 && c <= 0x202f) ||
                 c == 0x205f || c == 0x2060 || c == 0x3000 || c == 0xfeff;
    return space ? len : 0;
}

static char peek(Str text, size_t at) {
    return at < text.len ? text.data[at] : '\0';
}

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

// The length of a backslash at `at` with the line ending after it, or 0.
static size_t splice_length(Str text, size_t at) {
    if (peek(text, at) != '\\') return 0;
    size_t end = at + 1, space;
    while ((space = lexer_space_length(str_slice(text, end, text.len))))
        end += space;
    if (!is_line_end(peek(text, end))) return 0;
    return end - at + (source_ends_line(text, end) ? 1 : 2);
}

static size_t word_character_length(Str text, size_t at) {
    char byte = peek(text, at);
    if (!(byte & 0x80)) return isalnum(byte) || byte == '_' || byte == '$';
    uint32_t c = 0;
    Str rest = str_slice(text, at, text.len);
    size_t len = utf8_decode(rest, &c);
    bool symbol = (c < 0xc0 && c != 0xb5) || (c >= 0x2000 && c <= 0x303f) || find_look_alike(c);
    return symbol || lexer_space_length(rest) ? 0 : len;
}

static size_t skip_splices(Str text, size_t at) {
    for (size_t splice; (splice = splice_length(text, at));)
        at += splice;
    return at;
}

// Where the character after the one at `at` is.
static size_t step(Str text, size_t at) {
    return skip_splices(text, at + 1);
}

static size_t word_end(Str text, size_t at) {
    for (;;) {
        size_t next = skip_splices(text, at), len = word_character_length(text, next);
        if (!len) return at;
        at = next + len;
    }
}

static size_t number_end(Str text) {
    for (size_t last = 0, at = step(text, 0);; last = at, at = step(text, at)) {
        char c = peek(text, at), before = (char)(text.data[last] | 0x20);
        bool sign = (c == '+' || c == '-') && (before == 'e' || before == 'p');
        bool separator = c == '\'' && isalnum((unsigned char)peek(text, step(text, at)));
        if (!is_name_byte(c) && c != '.' && !sign && !separator) return last + 1;
    }
}

// An unclosed literal takes the rest of its line, so that it is scanned only once.
static size_t quoted_end(Str text, size_t quote, bool *closed) {
    size_t at = step(text, quote);
    while (at < text.len && text.data[at] != text.data[quote] && !is_line_end(text.data[at])) {
        if (text.data[at] == '\\' && step(text, at) < text.len) at = step(text, at);
        at = step(text, at);
    }
    *closed = peek(text, at) == text.data[quote];
    return at + *closed;
}

static size_t raw_string_end(Str text, size_t quote, bool *closed) {
    enum { LONGEST_DELIMITER = 16 };
    Str head = str_slice(text, quote + 1, quote + 2 + LONGEST_DELIMITER);
    ptrdiff_t open = str_find(head, "(");
    if (open < 0) return quoted_end(text, quote, closed);
    char *closer = alloc_printf(")%.*s\"", (int)open, head.data);
    size_t body = quote + 2 + (size_t)open;
    ptrdiff_t found = str_find(str_slice(text, body, text.len), closer);
    *closed = found >= 0;
    size_t end = *closed ? body + (size_t)found + strlen(closer) : text.len;
    free(closer);
    return end;
}

static size_t punctuator_length(Str text) {
    if (!text.data[0] || !strchr("{}[]()<>;:,.?+-*/%^&|~!=#", text.data[0])) return 0;
    if (!ispunct((unsigned char)peek(text, 1)) || strchr("{}[]();,", text.data[0])) return 1;
    char signs[4];
    size_t ends[4];
    for (size_t i = 0, at = 0; i < countof(signs); i++, at = step(text, at)) {
        signs[i] = peek(text, at);
        ends[i] = at + 1;
    }
    // The <: of vector<::T> is no digraph.
    if (!memcmp(signs, "<::", 3) && signs[3] != ':' && signs[3] != '>') return 1;
    for (size_t len = countof(signs); len > 1; len--)
        if (ispunct((unsigned char)signs[len - 1]) &&
            str_among((Str){signs, len}, long_punctuators))
            return ends[len - 1];
    return 1;
}

static Str without_digraph(Str punctuator) {
    static const char *const digraphs[][2] = {{"<%", "{"}, {"%>", "}"}, {"<:", "["},
                                              {":>", "]"}, {"%:", "#"}, {"%:%:", "##"}};
    for (size_t i = 0; punctuator.len > 1 && i < countof(digraphs); i++)
        if (str_is(punctuator, digraphs[i][0])) return str_from(digraphs[i][1]);
    return punctuator;
}

static Str without_splices(Arena *arena, Str text) {
    if (!memchr(text.data, '\n', text.len) && !memchr(text.data, '\r', text.len)) return text;
    char *joined = arena_alloc(arena, text.len + 1);
    size_t len = 0;
    for (size_t at = 0; at < text.len;) {
        size_t splice = splice_length(text, at);
        if (!splice) joined[len++] = text.data[at];
        at += splice ? splice : 1;
    }
    return (Str){joined, len};
}

// Reads the token that begins `text`, and returns how many bytes it took.
static size_t scan(Str text, Arena *arena, Token *token) {
    size_t end = word_end(text, 0), after = skip_splices(text, end);
    bool raw = false, closed = false;
    char next = peek(text, after);
    Str word = str_slice(text, 0, end);
    if (isdigit((unsigned char)text.data[0]) ||
        (text.data[0] == '.' && isdigit((unsigned char)peek(text, step(text, 0))))) {
        token->kind = TOKEN_NUMBER;
        end = number_end(text);
    } else if ((next == '"' || next == '\'') &&
               (!end || str_among(without_splices(arena, word), "L u U u8 R LR uR UR u8R"))) {
        raw = next == '"' && str_ends(word, "R");
        end = raw ? raw_string_end(text, after, &closed) : quoted_end(text, after, &closed);
        token->kind = closed ? TOKEN_LITERAL : TOKEN_STRAY;
    } else if (end) {
        token->kind = TOKEN_WORD;
    } else if (str_starts(text, "/*")) {
        token->kind = TOKEN_STRAY;
        end = text.len;
    } else if ((end = punctuator_length(text))) {
        token->kind = TOKEN_PUNCTUATOR;
    } else {
        token->kind = TOKEN_STRAY;
        end = utf8_offset(text, 1);
    }
    token->text = raw ? str_slice(text, 0, end) : without_splices(arena, str_slice(text, 0, end));
    if (token->kind == TOKEN_PUNCTUATOR) token->text = without_digraph(token->text);
    return end;
}

static size_t comment_length(Str text) {
    if (peek(text, 0) != '/') return 0;
    size_t at = step(text, 0);
    if (peek(text, at) == '*') {
        for (at++; at < text.len; at++)
            if (text.data[at] == '*' && peek(text, step(text, at)) == '/')
                return step(text, at) + 1;
        return 0;
    }
    if (peek(text, at) != '/') return 0;
    while (at < text.len && !is_line_end(text.data[at]))
        at = step(text, at);
    return at;
}

Lexer lexer_start(Span span, Arena *arena) {
    return (Lexer){span, arena, true, 0};
}

Token lexer_next(Lexer *lexer) {
    Token token = {.text = str_from(""), .source = lexer->span.source};
    Str text = span_text(lexer->span);
    while (text.len) {
        size_t skip = splice_length(text, 0);
        if (!skip) {
            if (!lexer->at_line_start) lexer->line_end = lexer->span.start;
            lexer->at_line_start |= is_line_end(text.data[0]);
            skip = is_line_end(text.data[0]) ? 1 : lexer_space_length(text) + comment_length(text);
            if (!skip) break;
            token.spaced = true;
        }
        text = str_slice(text, skip, text.len);
        lexer->span.start += skip;
    }
    token.offset = (uint32_t)lexer->span.start;
    token.starts_line = lexer->at_line_start || !text.len;
    lexer->at_line_start = false;
    if (text.len) lexer->span.start += scan(text, lexer->arena, &token);
    return token;
}

bool lexer_explain_stray(Failure *failure, const Token *token) {
    if (str_starts(token->text, "/*"))
        return token_fail(failure, token, "this comment is never closed");
    // A straight quote is often closed by a curly one.
    for (size_t at = 0; at < token->text.len; at++) {
        uint32_t c = 0;
        Str rest = str_slice(token->text, at, token->text.len);
        int len = (int)utf8_decode(rest, &c);
        const LookAlike *twin = find_look_alike(c);
        if (twin && (at == 0 || strstr(twin->name, "quote")))
            return source_fail(failure, token->source, token->offset + at,
                               "%.*s (U+%04X, %s) is not C++; type %s instead", len, rest.data, c,
                               twin->name, twin->instead);
    }
    if (str_contains(token->text, "\"") || str_contains(token->text, "'"))
        return token_fail(failure, token, "this literal has no closing quote");
    uint32_t c = 0;
    if (!utf8_decode(token->text, &c) || c < ' ')
        return token_fail(failure, token, "stray byte 0x%02X in the code",
                          (unsigned char)token->text.data[0]);
    return token_fail(failure, token, "stray character %.*s (U+%04X) in the code",
                      STR_ARG(token->text), c);
}

void tokens_append(TokenVec *out, Tokens tokens) {
    for (const Token *token = tokens.begin; token < tokens.end; token++)
        vec_push(out, *token);
}

Tokens tokens_freeze(TokenVec *tokens, Arena *arena) {
    Token *frozen = (Token *)arena_alloc(arena, (tokens->len + 2) * sizeof(Token)) + 1;
    size_t len = tokens->len;
    if (len) {
        memcpy(frozen, tokens->items, len * sizeof(Token));
        frozen[len].source = frozen[len - 1].source;
        frozen[len].offset = frozen[len - 1].offset;
    }
    vec_free(tokens);
    return (Tokens){frozen, frozen + len};
}

Tokens tokens_from_text(Str text, Arena *arena) {
    Source borrowed = {.text = text};
    Lexer lexer = lexer_start(span_whole(&borrowed), arena);
    TokenVec tokens = {0};
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        token.source = NULL;
        vec_push(&tokens, token);
    }
    return tokens_freeze(&tokens, arena);
}

bool tokens_need_space(const Token *previous, const Token *next) {
    if (next->spaced) return true;
    if (tokens_touch(previous, next)) return false;
    return !token_among(previous, "( [ ,") && !token_among(next, "( ) [ ] , ;");
}

void tokens_spell(Buf *out, Tokens tokens) {
    for (const Token *token = tokens.begin; token < tokens.end; token++) {
        if (token > tokens.begin && tokens_need_space(token - 1, token)) buf_putc(out, ' ');
        buf_add(out, token->text);
    }
}
