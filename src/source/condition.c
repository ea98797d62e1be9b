// The integer arithmetic of #if, by precedence climbing.
#include "source/condition.h"

#include "base/utf8.h"

typedef struct {
    uint64_t bits;
    bool is_unsigned;
} Value;

typedef struct {
    const Token *at;
    const char *error;
    int depth;
    int unevaluated; // inside the skipped side of && || or ?:
} Parser;

static const char *const binary_levels[] = {"|| or",    "&& and",       "| bitor",   "^ xor",
                                            "& bitand", "== != not_eq", "< > <= >=", "<< >>",
                                            "+ -",      "* / %"};

static Value parse_conditional(Parser *parser);
static Value parse_list(Parser *parser);

static Value fail(Parser *parser, const char *error) {
    if (!parser->error) parser->error = error;
    return (Value){0};
}

static bool accept(Parser *parser, const char *words) {
    if (parser->error || !token_among(parser->at, words)) return false;
    parser->at++;
    return true;
}

static Value parse_number(Parser *parser, Str text) {
    Buf digits = {0};
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] != '\'') buf_putc(&digits, text.data[i]);
    bool binary = str_starts(text, "0b") || str_starts(text, "0B");
    char *suffix = NULL;
    Value value = {.bits = strtoull(buf_text(&digits) + (binary ? 2 : 0), &suffix, binary ? 2 : 0)};
    value.is_unsigned = strpbrk(suffix, "uU") || value.bits > INT64_MAX;
    if (suffix[strspn(suffix, "uUlLzZ")]) fail(parser, "only whole numbers can be compared");
    buf_free(&digits);
    return value;
}

static uint32_t take_digits(Str *text, int base, size_t most) {
    char digits[17] = {0}, *end = NULL;
    memcpy(digits, text->data, text->len < most ? text->len : most);
    uint32_t value = (uint32_t)strtoull(digits, &end, base);
    *text = str_slice(*text, (size_t)(end - digits), text->len);
    return value;
}

// Takes one character or escape from the front. Unless it is `wide`, a character is one byte.
static uint32_t take_character(Str *text, bool wide) {
    static const char letters[] = "ntrabfve", meanings[] = "\n\t\r\a\b\f\v\033";
    bool escaped = str_starts(*text, "\\") && text->len > 1;
    *text = str_slice(*text, escaped, text->len);
    uint32_t c = (unsigned char)text->data[0];
    if (escaped && c >= '0' && c <= '7') return take_digits(text, 8, 3);
    size_t len = wide ? utf8_decode(*text, &c) : 1;
    *text = str_slice(*text, len ? len : 1, text->len);
    if (!escaped || !c || c > 'z') return c;
    if (strchr("xuU", (int)c)) return take_digits(text, 16, c == 'u' ? 4 : c == 'U' ? 8 : 16);
    const char *letter = strchr(letters, (int)c);
    return letter ? (uint32_t)meanings[letter - letters] : c;
}

static Value parse_character(Str text) {
    Str prefix = str_cut(&text, '\'');
    text = str_slice(text, 0, text.len - 1);
    bool wide = str_among(prefix, "L u U");
    uint32_t bits = 0, count = 0;
    for (; text.len; count++)
        bits =
            wide ? take_character(&text, true) : bits << 8 | (take_character(&text, false) & 0xff);
    if (str_among(prefix, "u U")) return (Value){bits, true};
    return (Value){.bits = (uint64_t)(wide || count > 1 ? (int32_t)bits : (char)bits)};
}

static Value parse_primary(Parser *parser) {
    const Token *token = parser->at;
    if (accept(parser, "(")) {
        Value value = parse_list(parser);
        return accept(parser, ")") ? value : fail(parser, "expected ')'");
    }
    bool character = token->kind == TOKEN_LITERAL && str_ends(token->text, "'");
    if (token->kind != TOKEN_NUMBER && token->kind != TOKEN_WORD && !character)
        return fail(parser, "expected a value");
    parser->at++;
    if (token->kind == TOKEN_NUMBER) return parse_number(parser, token->text);
    if (character) return parse_character(token->text);
    return (Value){.bits = token_is(token, "true")};
}

static Value parse_unary(Parser *parser) {
    if (parser->error || parser->depth > NESTING_LIMIT)
        return fail(parser, "the expression nests too deeply");
    const Token *sign = parser->at;
    parser->depth++;
    Value value = accept(parser, "+ - ~ ! not compl") ? parse_unary(parser) : parse_primary(parser);
    parser->depth--;
    if (token_is(sign, "-")) value.bits = -value.bits;
    if (token_among(sign, "~ compl")) value.bits = ~value.bits;
    return token_among(sign, "! not") ? (Value){.bits = !value.bits} : value;
}

static Value divide(Parser *parser, bool remainder, Value a, Value b) {
    if (!b.bits) return parser->unevaluated ? a : fail(parser, "division by zero");
    int64_t x = (int64_t)a.bits, y = (int64_t)b.bits;
    if (a.is_unsigned)
        a.bits = remainder ? a.bits % b.bits : a.bits / b.bits;
    else if (y == -1)
        a.bits = remainder ? 0 : -a.bits;
    else
        a.bits = (uint64_t)(remainder ? x % y : x / y);
    return a;
}

// As GCC has it: a negative count shifts the other way, and a large one shifts everything out.
static Value shift(Value a, Value count, bool left) {
    if (!count.is_unsigned && (int64_t)count.bits < 0)
        return shift(a, (Value){-count.bits, true}, !left);
    uint64_t fill = !left && !a.is_unsigned && (int64_t)a.bits < 0 ? UINT64_MAX : 0;
    a.bits = count.bits > 63 ? fill
             : left          ? a.bits << count.bits
                             : ((a.bits ^ fill) >> count.bits) ^ fill;
    return a;
}

static Value apply(Parser *parser, const Token *sign, Value a, Value b) {
    if (token_among(sign, "<< >>")) return shift(a, b, token_is(sign, "<<"));
    a.is_unsigned |= b.is_unsigned;
    bool equal = a.bits == b.bits,
         less = a.is_unsigned ? a.bits < b.bits : (int64_t)a.bits < (int64_t)b.bits;
    if (token_among(sign, "|| or")) return (Value){.bits = a.bits || b.bits};
    if (token_among(sign, "&& and")) return (Value){.bits = a.bits && b.bits};
    if (token_is(sign, "not_eq")) return (Value){.bits = !equal};
    if (token_among(sign, "| bitor")) return (Value){a.bits | b.bits, a.is_unsigned};
    if (token_among(sign, "^ xor")) return (Value){a.bits ^ b.bits, a.is_unsigned};
    if (token_among(sign, "& bitand")) return (Value){a.bits & b.bits, a.is_unsigned};
    if (token_among(sign, "== != < > <= >="))
        return (Value){.bits = token_among(sign, equal  ? "== <= >="
                                                 : less ? "!= < <="
                                                        : "!= > >=")};
    switch (sign->text.data[0]) {
    case '+': a.bits += b.bits; return a;
    case '-': a.bits -= b.bits; return a;
    case '*': a.bits *= b.bits; return a;
    default: return divide(parser, token_is(sign, "%"), a, b);
    }
}

static Value parse_binary(Parser *parser, size_t level) {
    if (level == countof(binary_levels)) return parse_unary(parser);
    Value left = parse_binary(parser, level + 1);
    for (const Token *sign = parser->at; accept(parser, binary_levels[level]); sign = parser->at) {
        bool decided = token_among(sign, left.bits ? "|| or" : "&& and");
        parser->unevaluated += decided;
        Value right = parse_binary(parser, level + 1);
        parser->unevaluated -= decided;
        left = apply(parser, sign, left, right);
    }
    return left;
}

static Value parse_branch(Parser *parser, bool taken) {
    parser->unevaluated += !taken;
    parser->depth++;
    Value value = parse_conditional(parser);
    parser->depth--;
    parser->unevaluated -= !taken;
    return value;
}

static Value parse_conditional(Parser *parser) {
    Value test = parse_binary(parser, 0);
    if (!accept(parser, "?")) return test;
    Value yes = parse_branch(parser, test.bits != 0);
    if (!accept(parser, ":")) return fail(parser, "expected ':'");
    Value no = parse_branch(parser, test.bits == 0);
    return (Value){test.bits ? yes.bits : no.bits, yes.is_unsigned || no.is_unsigned};
}

static Value parse_list(Parser *parser) {
    Value value = parse_conditional(parser);
    while (accept(parser, ","))
        value = parse_conditional(parser);
    return value;
}

bool condition_evaluate(Tokens tokens, const Token *directive, bool *truth, Failure *failure) {
    Parser parser = {.at = tokens.begin};
    *truth = parse_list(&parser).bits != 0;
    if (parser.at < tokens.end) fail(&parser, "expected an operator");
    if (!parser.error) return true;
    return token_fail(failure, parser.at < tokens.end ? parser.at : directive, "%s in #%.*s",
                      parser.error, STR_ARG(directive->text));
}
