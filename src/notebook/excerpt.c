// The stretch of text from an item's first token to its last is preprocessed again by itself, and
// used only if that gives the item's very tokens. It does not for the b of `int a, b;`, or for one
// of several functions that a macro made; those are spelled from their tokens.
#include "notebook/excerpt.h"

#include "notebook/expansion.h"
#include "source/cell.h"

typedef struct {
    const Notebook *notebook;
    const Cell *cell; // whose macros count; NULL for the latest
    Side side;
    Arena *arena;
    Passage *passage;
    Map settled; // the names among its needs
} Excerpt;

static bool lies_in(const Source *source, Str text) {
    return source && (uintptr_t)text.data - (uintptr_t)source->text.data < source->text.len;
}

// Past a // comment, if that is all that follows on the line.
static size_t with_trailing_comment(const Source *source, size_t end) {
    Str rest = str_slice(source->text, end, SIZE_MAX), line = str_trim(str_cut(&rest, '\n'));
    return str_starts(line, "//") && !str_ends(line, "\\")
               ? (size_t)(line.data - source->text.data) + line.len
               : end;
}

// Back to the comment on the lines directly above, if the code begins its line.
static size_t with_leading_comment(Span cell, size_t start) {
    const Source *source = cell.source;
    size_t line = source_position(source, start).line;
    if (str_trim(source_line(source, line)).data != source->text.data + start) return start;
    for (bool in_block = false; --line > 0 && source->line_starts[line - 1] >= cell.start;) {
        Str text = str_trim(source_line(source, line));
        if (!in_block && !str_starts(text, "//") && !str_ends(text, "*/")) break;
        in_block |= !str_starts(text, "//");
        if (in_block && str_contains(text, "/*")) {
            bool has_code =
                !str_starts(text, "/*") || str_contains(str_slice(text, 2, text.len), "/*");
            if (has_code) break;
            in_block = false;
        }
        if (!in_block) start = (size_t)(text.data - source->text.data);
    }
    return start;
}

static Str definition_of(const Macro *macro, Arena *arena) {
    const Token *last = macro->body.begin < macro->body.end ? macro->body.end - 1 : NULL;
    if (last && lies_in(last->source, macro->name) && lies_in(last->source, last->text)) {
        Str text = last->source->text;
        return str_slice(text, (size_t)(macro->name.data - text.data),
                         with_trailing_comment(last->source, last->offset + last->text.len));
    }
    Buf text = {0};
    buf_add(&text, macro->name);
    for (const Token *at = macro->parameters.begin; at < macro->parameters.end; at++) {
        bool is_rest = macro->variadic && at + 1 == macro->parameters.end;
        buf_puts(&text, at == macro->parameters.begin ? "(" : ", ");
        if (!str_is(at->text, "__VA_ARGS__")) buf_add(&text, at->text);
        if (is_rest) buf_puts(&text, "...");
    }
    if (macro->takes_arguments)
        buf_puts(&text, macro->parameters.begin < macro->parameters.end ? ")" : "()");
    if (last) buf_putc(&text, ' ');
    tokens_spell(&text, macro->body);
    Str kept = arena_str(arena, buf_str(&text));
    buf_free(&text);
    return kept;
}

static const Macro *add_need(Excerpt *excerpt, Str name, MacroUse use) {
    if (map_get(&excerpt->settled, name)) return NULL;
    name = arena_str(excerpt->arena, name);
    map_put(&excerpt->settled, name, excerpt);
    const Macro *latest = macros_latest(&excerpt->notebook->macros[excerpt->side], name, NULL);
    const Macro *macro = excerpt->cell ? cell_macro_at_end(excerpt->cell, excerpt->notebook,
                                                           excerpt->side, name, use)
                                       : latest;
    // A cell holds only a copy of a macro that outranks its own.
    if (macro && latest && macro->hash == latest->hash) macro = latest;
    MacroMeaning need = {.name = name};
    if (macro)
        need = (MacroMeaning){name, definition_of(macro, excerpt->arena), macro->hash,
                              macro->is_undefinition};
    list_push(excerpt->arena, &excerpt->passage->needs, need);
    return macro;
}

// Also of the words under an #if that is false here, for the other side or another GPU.
static void add_needs_of_words(Excerpt *excerpt, Tokens words, MacroUse use) {
    for (const Token *at = words.begin; at < words.end; at++) {
        const Macro *macro = at->kind == TOKEN_WORD ? add_need(excerpt, at->text, use) : NULL;
        if (macro) add_needs_of_words(excerpt, macro->body, MACRO_IN_MACRO);
    }
}

static Span span_of(const Cell *cell, const Item *item) {
    Source *source = item->tokens.begin->source;
    Span span = source == cell->span.source ? cell->span : span_whole(source);
    size_t first = item->tokens.begin->offset, last = first;
    for (const Token *at = item->tokens.begin; at < item->tokens.end; at++) {
        if (at->source != source) continue;
        if (at->offset < first) first = at->offset;
        if (at->offset > last) last = at->offset;
    }
    span.start = first;
    span.end = cell_statement_end(span, last);
    return span;
}

// How many of the item's tokens the others match from the front, if they all do.
static size_t count_matching(Tokens found, Tokens wanted) {
    size_t count = (size_t)(found.end - found.begin);
    for (size_t i = 0; i < count; i++)
        if (wanted.begin + i == wanted.end || !str_equal(found.begin[i].text, wanted.begin[i].text))
            return 0;
    return count;
}

// Copies the text with the changes that `wanted` makes to the item's tokens. False if one of those
// is to a token that a macro made.
static bool copy_changed(Buf *out, Span span, const Item *item, Tokens wanted) {
    Str text = span.source->text;
    for (const Token *at = item->tokens.begin, *to = wanted.begin; to < wanted.end; at++, to++) {
        if (str_equal(at->text, to->text)) continue;
        if (at->from_macro || at->text.data != text.data + at->offset || at->offset < span.start)
            return false;
        buf_add(out, str_slice(text, span.start, at->offset));
        buf_add(out, to->text);
        span.start = at->offset + at->text.len;
    }
    buf_add(out, span_text(span));
    return true;
}

// Our lexer forgives what a web page makes of spaces, and nvcc does not. A file's name may be
// relative to the notebook.
static bool is_plain(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (lexer_space_length(str_slice(text, i, text.len)) > 1) return false;
    return !str_contains(text, "<< <") && !str_contains(text, "#include");
}

static bool take_own_text(Excerpt *excerpt, const CompilerQueries *compilers, const Item *item,
                          Tokens wanted) {
    const Cell *cell = excerpt->cell;
    Span span = span_of(cell, item),
         whole = span.source == cell->span.source ? cell->span : span_whole(span.source);
    Preprocessed again = {0};
    size_t count = (size_t)(item->tokens.end - item->tokens.begin),
           matching =
               cell_preprocess_part(cell, excerpt->notebook, compilers, excerpt->side, span, &again)
                   ? count_matching(again.tokens, item->tokens)
                   : 0;
    bool lacks_semicolon = matching + 1 == count && token_is(item->tokens.end - 1, ";");
    Span commented = {span.source, with_leading_comment(whole, span.start),
                      lacks_semicolon ? span.end : with_trailing_comment(span.source, span.end)};
    Buf text = {0};
    bool ok = (matching == count || lacks_semicolon) && is_plain(span_text(span)) &&
              copy_changed(&text, commented, item, wanted);
    if (ok) {
        Passage *passage = excerpt->passage;
        if (lacks_semicolon) buf_putc(&text, ';');
        passage->text = arena_str(excerpt->arena, buf_str(&text));
        vec_each (query, &again.queries)
            if (query->answer) add_need(excerpt, query->name, query->use);
        vec_each (query, &again.queries)
            add_need(excerpt, query->name, query->use);
        add_needs_of_words(excerpt, tokens_from_text(passage->text, excerpt->arena), MACRO_IN_CODE);
        vec_each (change, &again.changes)
            list_push(excerpt->arena, &passage->leaves,
                      (MacroMeaning){.name = arena_str(excerpt->arena, change->name),
                                     .hash = change->macro ? change->macro->hash : 0});
    }
    buf_free(&text);
    preprocessed_free(&again);
    return ok;
}

Passage excerpt_definition(const Notebook *notebook, const CompilerQueries *compilers, Side side,
                           const Unit *unit, const UnitEntry *entry) {
    const Item *item = entry->item;
    Passage passage = {.scope = item->scope,
                       .pack = item->kind == ITEM_TYPE ? item->pack : 0,
                       .host_options = item->host_options};
    Excerpt excerpt = {notebook, notebook_cell(notebook, item->age), side, unit->arena, &passage,
                       {0}};
    Tokens tokens = readable_tokens(unit, entry);
    if (entry->kind != ENTRY_DEFINITION || !take_own_text(&excerpt, compilers, item, tokens)) {
        passage.text = readable_spell(tokens, unit->arena);
        // Its macros are expanded already.
        for (const Token *at = tokens.begin; at < tokens.end; at++)
            if (at->kind == TOKEN_WORD)
                list_push(unit->arena, &passage.needs, (MacroMeaning){.name = at->text});
    }
    map_free(&excerpt.settled);
    return passage;
}

void excerpt_macro(Passage *passage, const Notebook *notebook, Side side, Str name, Arena *arena) {
    Excerpt excerpt = {notebook, NULL, side, arena, passage, {0}};
    const Macro *macro = add_need(&excerpt, name, MACRO_IN_CODE);
    if (macro) add_needs_of_words(&excerpt, macro->body, MACRO_IN_MACRO);
    map_free(&excerpt.settled);
}
