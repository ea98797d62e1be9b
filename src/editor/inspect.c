// Inspection: the call that the cursor is in, then the name that it touches, or else its magic.
#include "editor/lookup.h"
#include "magics/magic.h"

enum { MOST_OVERLOADS = 12 };

static bool was_shown(const SymbolRefs *symbols, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (str_equal(symbols->items[i]->declaration, symbols->items[index]->declaration))
            return true;
    return false;
}

// Appends its declarations, and the first description that any of them has.
static void describe(Lookup *lookup, const Token *name, Buf *text) {
    SymbolRefs symbols = lookup_symbols(lookup, name - 1, name->text, true);
    // As cublasSgemm is for cublasSgemm_v2.
    if (symbols.len && symbols.items[0]->kind == SYMBOL_MACRO && symbols.items[0]->type.len) {
        SymbolRefs meant = lookup_symbols(lookup, name - 1, symbols.items[0]->type, true);
        vec_each (symbol, &meant)
            vec_push(&symbols, *symbol);
        vec_free(&meant);
    }
    Str description = {0};
    size_t count = 0;
    for (size_t i = 0; i < symbols.len; i++) {
        const Symbol *symbol = symbols.items[i];
        if (!description.len) description = symbol->description;
        if (!symbol->declaration.len || was_shown(&symbols, i)) continue;
        if (!count && text->len) buf_putc(text, '\n');
        if (++count <= MOST_OVERLOADS) buf_printf(text, "%s\n", symbol->declaration.data);
    }
    if (count > MOST_OVERLOADS) buf_printf(text, "and %zu more\n", count - MOST_OVERLOADS);
    if (description.len) buf_printf(text, "\n%s\n", description.data);
    vec_free(&symbols);
}

// The name that the parenthesis calls, past any template arguments and launch configuration.
static const Token *callee_of(const Token *parenthesis) {
    const Token *at = parenthesis - 1;
    while (token_among(at, "> >>")) {
        if (!(at = lookup_opener(at))) return NULL;
        at--;
    }
    return at->kind == TOKEN_WORD && !token_among(at, "if for while switch sizeof return") ? at : 0;
}

// Describes the innermost call around `at` that anything is known of.
static void describe_call(Lookup *lookup, const Token *at, Buf *text) {
    enum { MOST_CALLS = 8 };
    size_t depth = 0, calls = 0;
    for (; !text->len && calls < MOST_CALLS && at->kind && !token_among(at, "; { }"); at--) {
        depth += token_is(at, ")");
        if (!token_is(at, "(")) continue;
        const Token *callee = depth ? NULL : callee_of(at);
        calls += !depth;
        depth -= depth > 0;
        if (callee) describe(lookup, callee, text);
    }
}

static void describe_code(Lookup *lookup, Buf *text) {
    const Token *word = lookup_token_before(lookup, lookup->word_start + 1);
    if (word->kind != TOKEN_WORD || word->offset != lookup->word_start) {
        describe_call(lookup, lookup_token_before(lookup, lookup->cursor), text);
        return;
    }
    if (!token_is(word + 1, "(")) describe_call(lookup, word, text);
    describe(lookup, word, text);
}

bool editor_inspect(Editor *editor, Str code, size_t cursor, Buf *text) {
    Lookup lookup;
    lookup_open(&lookup, editor, code, cursor);
    Span line = lookup.magic.span;
    const Magic *magic = line.source ? magic_find(magic_name_in(line)) : NULL;
    bool on_magic = magic && (lookup.word_start <= line.start + strlen("%%") ||
                              lookup.source->text.data[lookup.word_start - 1] == '-');
    if (!on_magic) describe_code(&lookup, text);
    if (magic && !text->len) magic_write_help(text, magic);
    lookup_close(&lookup);
    return text->len > 0;
}

// The name in `name?`, `name??` or `?name`; empty for any other cell.
static Str name_in_question(Str code) {
    enum { LONGEST_NAME = 200 };
    Str question = str_trim(code), name = question;
    while (str_ends(name, "?"))
        name.len--;
    while (str_starts(name, "?"))
        name = str_slice(name, 1, name.len);
    if (name.len == question.len || name.len > LONGEST_NAME) return (Str){0};
    Arena arena = {0};
    Tokens tokens = tokens_from_text(name, &arena);
    bool is_name = tokens.end[-1].kind == TOKEN_WORD;
    for (const Token *at = tokens.begin; at < tokens.end; at++)
        is_name &= (at->kind == TOKEN_WORD || token_among(at, ":: . ->")) &&
                   (at == tokens.begin || !at->spaced);
    arena_free(&arena);
    return is_name ? str_trim(name) : (Str){0};
}

bool editor_answer_question(Editor *editor, Str code, Frontend *frontend, Failure *failure) {
    Str name = name_in_question(code);
    if (!name.len) return false;
    Buf text = {0};
    if (!editor_inspect(editor, name, name.len, &text) && magic_find(name))
        magic_write_help(&text, magic_find(name));
    if (text.len)
        frontend->page(frontend, buf_str(&text));
    else
        failure_set(failure, FAILURE_USAGE, "nothing is known of '%.*s'", STR_ARG(name));
    buf_free(&text);
    return true;
}
