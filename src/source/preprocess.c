// The expander pulls tokens through read_text, which obeys the directives on the way. A macro is
// looked for in the text so far, then in the surroundings, and for a condition also in the system
// headers. Each question to the surroundings is recorded, to tell later if the result still holds.
#include "source/preprocess.h"

#include "base/file.h"
#include "base/map.h"
#include "source/brackets.h"
#include "source/condition.h"
#include "source/include.h"
#include "source/macro_uses.h"

#include <errno.h>

enum { INCLUDE_DEPTH_LIMIT = 200, INCLUDED_BYTES_LIMIT = 4 * SOURCE_LIMIT };
// Counted for each file beside its bytes, so that tiny ones cannot be included without end.
enum { BYTES_PER_FILE = 1024 };

typedef struct {
    Lexer lexer;
    Token ahead;
    size_t outer_conditions;
    const char *const *next_directories; // NULL in the cell itself
    unsigned line_shift;                 // set by #line
    const Macro *name;                   // __FILE__, if #line gave it
} OpenFile;

typedef struct {
    Token directive;
    bool active, was_taken, in_else;
} Condition;

typedef struct {
    Str name;
    const MacroChange *change; // NULL if the text had left the name alone
} PushedMacro;

typedef struct {
    const Surroundings *outside;
    Preprocessed *result;
    Failure *failure;
    Expander *expander;
    Vec(OpenFile) files;
    Vec(Condition) conditions;
    Map changes;        // name to MacroChange
    Strs changed_names; // in order
    Vec(PushedMacro) pushed;
    Map answers[MACRO_DEFINED + 1];
    Map system_macros[2]; // as code sees them, and conditions; since the last system header
    Map once;             // real paths of files with #pragma once
    Map counters;         // by a source's name, how often it has used __COUNTER__
    Str guarded;          // the name in an #ifndef whose #define comes next
    Token pending;        // what a directive turned into
    size_t included_bytes;
    long open_braces;
    bool seen_code;
    bool expands_system_call; // see source/macro_uses.h
} Preprocessor;

static const Macro no_macro;

// The copies' texts touch where the originals' did, which is what keeps `"text"s` in one piece.
static Tokens copy_tokens(Tokens tokens, Arena *arena) {
    size_t room = 0;
    for (const Token *token = tokens.begin; token < tokens.end; token++)
        room += token->text.len + 1;
    char *next = arena_alloc(arena, room);
    TokenVec copy = {0};
    for (const Token *token = tokens.begin; token < tokens.end; token++) {
        vec_push(&copy, *token);
        vec_last(&copy).text.data = memcpy(next, token->text.data, token->text.len);
        vec_last(&copy).source = NULL;
        next += token->text.len + !tokens_touch(token, token + 1);
    }
    return tokens_freeze(&copy, arena);
}

// The result may outlive the cell that a macro came from.
static const Macro *copy_macro(const Macro *macro, Arena *arena) {
    if (!macro) return NULL;
    Macro *copy = arena_copy(arena, macro, sizeof *macro);
    copy->name = arena_str(arena, macro->name);
    copy->parameters = copy_tokens(macro->parameters, arena);
    copy->body = copy_tokens(macro->body, arena);
    return copy;
}

static const Macro *ask_outside(Preprocessor *pp, Str name, MacroUse use) {
    const Macro *macro = map_get(&pp->answers[use], name);
    if (!macro) {
        macro = copy_macro(pp->outside->find_macro(pp->outside->context, name, use),
                           &pp->result->arena);
        vec_push(&pp->result->queries, (MacroQuery){name, use, macro ? macro->hash : 0});
        map_put(&pp->answers[use], name, macro ? macro : &no_macro);
    }
    return macro == &no_macro ? NULL : macro;
}

// A library may define NULL or __device__ too, for compilers that lack them.
static bool is_librarys_macro(const Preprocessor *pp, Str name) {
    const Surroundings *outside = pp->outside;
    return outside->libraries && map_get(&outside->libraries->macros, name) &&
           !str_starts(name, "__") && !outside->is_usual_macro(outside->context, name);
}

// Only a condition may cost a look at the system headers. Code gets nvcc's own macros, which the
// host compiler lacks, and those of libraries, which may hide a __device__ or a whole definition.
// The others are left to each compiler.
static const Macro *ask_system(Preprocessor *pp, Str name, bool in_condition) {
    if (!in_condition) in_condition = is_librarys_macro(pp, name);
    bool is_nvccs = str_starts(name, "__CUDA") || str_starts(name, "__NVCC");
    if (!is_nvccs && !in_condition) return NULL;
    Map *known = &pp->system_macros[in_condition];
    const Macro *macro = map_get(known, name);
    if (!macro) {
        macro = pp->outside->find_system_macro(pp->outside->context, name,
                                               in_condition ? &pp->result->includes : NULL);
        macro = copy_macro(macro, &pp->result->arena);
        map_put(known, name, macro ? macro : &no_macro);
    }
    return macro == &no_macro ? NULL : macro;
}

static bool is_compilers_test(Preprocessor *pp, const Token *name) {
    return macro_names_test(name) &&
           (token_among(name, "__has_include __has_include_next") ||
            pp->outside->run_test(pp->outside->context, name->text, str_from("")));
}

static const Macro *look_up(Preprocessor *pp, const Token *word, bool system) {
    const MacroChange *change = map_get(&pp->changes, word->text);
    if (change) return change->macro;
    if (pp->files.len && token_is(word, "__FILE__")) return vec_last(&pp->files).name;
    bool tested = system || map_get(&pp->answers[MACRO_TESTED], word->text);
    const Macro *macro = ask_outside(pp, word->text,
                                     tested             ? MACRO_TESTED
                                     : word->from_macro ? MACRO_IN_MACRO
                                                        : MACRO_IN_CODE);
    if (macro || macro_names_test(word)) return macro;
    const Macro *called = pp->expands_system_call ? ask_system(pp, word->text, true) : NULL;
    return called && called->takes_arguments ? called : ask_system(pp, word->text, system);
}

static const Macro *find_macro(void *context, const Token *word, bool system) {
    const Macro *macro = look_up(context, word, system);
    return macro && macro->is_undefinition && system ? NULL : macro;
}

static bool is_defined(void *context, const Token *name) {
    return token_among(name, "__LINE__ __FILE__ __COUNTER__ __DATE__ __TIME__") ||
           find_macro(context, name, true) || is_compilers_test(context, name);
}

static void change_macro(Preprocessor *pp, Str name, const Macro *macro) {
    const MacroChange *old = map_get(&pp->changes, name);
    if (!old) vec_push(&pp->changed_names, name);
    MacroChange change = {name, macro, !macro || (old && old->was_undefined)};
    map_put(&pp->changes, name, arena_copy(&pp->result->arena, &change, sizeof change));
}

// The compilers read system headers above all the code, so they cannot be given the #undef.
static void undefine(Preprocessor *pp, const Token *name) {
    const MacroChange *own = map_get(&pp->changes, name->text);
    bool is_systems = !(own && own->macro && !own->macro->is_undefinition) &&
                      !str_starts(name->text, "_") && ask_system(pp, name->text, true);
    change_macro(pp, name->text, NULL);
    if (!is_systems) return;
    Arena *arena = &pp->result->arena;
    Str text = arena_printf(arena, "%1$.*2$s %1$.*2$s", name->text.data, (int)name->text.len);
    Macro *macro = macro_from_text(text, arena);
    macro->name = name->text;
    macro->is_undefinition = true;
    macro->hash = str_hash(name->text, macro->hash) | 1;
    change_macro(pp, name->text, macro);
}

static Token take(Preprocessor *pp) {
    OpenFile *file = &vec_last(&pp->files);
    Token token = file->ahead;
    file->ahead = lexer_next(&file->lexer);
    return token;
}

static void open_file(Preprocessor *pp, Span span) {
    vec_push(&pp->result->sources, source_retain(span.source));
    vec_push(&pp->files, (OpenFile){.lexer = lexer_start(span, &pp->result->arena),
                                    .outer_conditions = pp->conditions.len});
    take(pp);
}

static Tokens expand(Preprocessor *pp, Tokens line, ExpandMode mode) {
    TokenVec out = {0};
    expander_expand(pp->expander, line, mode, &out);
    return tokens_freeze(&out, &pp->result->arena);
}

static Str spell(Preprocessor *pp, Tokens tokens) {
    Buf text = {0};
    tokens_spell(&text, tokens);
    Str kept = arena_str(&pp->result->arena, buf_str(&text));
    buf_free(&text);
    return kept;
}

static Str real_path(Preprocessor *pp, const char *path) {
    char *real = realpath(path, NULL);
    Str kept = arena_str(&pp->result->arena, str_from(real ? real : path));
    free(real);
    return kept;
}

// #include_next goes on from the directory in which the present file was found.
static FoundHeader find_header(Preprocessor *pp, HeaderName name, const Token *keyword) {
    const OpenFile *file = &vec_last(&pp->files);
    bool goes_on = str_ends(keyword->text, "_next") && file->next_directories;
    name.is_quoted &= !goes_on;
    HeaderSearch search = {file->lexer.span.source, pp->outside->directory,
                           goes_on ? file->next_directories : pp->outside->search.directories,
                           &pp->result->absent};
    FoundHeader found = include_find(search, name, &pp->result->arena);
    // An -I of CUDA's own folder does not make its headers the user's.
    const char *const *toolkit = pp->outside->search.toolkit;
    const char *cudas =
        found.path && toolkit ? include_find_in(toolkit, name.text, &pp->result->arena).path : NULL;
    if (cudas && *name.text.data != '/' &&
        str_equal(real_path(pp, cudas), real_path(pp, found.path)))
        found.path = NULL;
    return found;
}

static void write_definition(Preprocessor *pp, Buf *out, const Macro *macro) {
    if (macro->is_undefinition) return;
    buf_printf(out, "#define %.*s", STR_ARG(macro->name));
    if (macro->takes_arguments) buf_putc(out, '(');
    for (const Token *at = macro->parameters.begin; at < macro->parameters.end; at++) {
        bool is_rest = macro->variadic && at + 1 == macro->parameters.end;
        buf_printf(out, "%s%.*s%s", at > macro->parameters.begin ? "," : "",
                   STR_ARG(token_is(at, "__VA_ARGS__") ? str_from("") : at->text),
                   is_rest ? "..." : "");
    }
    buf_printf(out, "%s %s\n", macro->takes_arguments ? ")" : "", spell(pp, macro->body).data);
}

// Those of other cells and of -D count too.
static void write_settings(Preprocessor *pp, Buf *out, const Library *library) {
    for (size_t i = 0; i < library->settings.cap; i++) {
        if (!library->settings.slots[i].value) continue;
        Str name = library->settings.slots[i].key;
        const MacroChange *change = map_get(&pp->changes, name);
        const Macro *macro =
            change ? change->macro
                   : ask_outside(pp, arena_str(&pp->result->arena, name), MACRO_TESTED);
        if (macro && !(change && include_is_configured_by(macro))) write_definition(pp, out, macro);
    }
}

// The compilers read each header once, above all the code. Their assert stays on, and ours decides
// whether code gets to it.
// Its code sees the text's macros too. Those of earlier cells reach only a small library, as a
// large one is sure to have a template parameter such as N.
static void write_used_macros(Preprocessor *pp, Buf *out, const Library *library) {
    enum { SMALL_LIBRARY_WORDS = 500 };
    vec_each (name, &pp->changed_names) {
        const Macro *macro = ((const MacroChange *)map_get(&pp->changes, *name))->macro;
        if (macro && map_get(&library->words, *name) && !map_get(&library->settings, *name) &&
            !include_is_configured_by(macro) && !str_is(*name, "assert"))
            write_definition(pp, out, macro);
    }
    for (size_t i = 0; library->words.used < SMALL_LIBRARY_WORDS && i < library->words.cap; i++) {
        Str name = library->words.slots[i].key;
        if (!library->words.slots[i].value || map_get(&pp->changes, name) ||
            map_get(&library->settings, name) || str_is(name, "assert"))
            continue;
        const Macro *macro = ask_outside(pp, arena_str(&pp->result->arena, name), MACRO_IN_CODE);
        if (macro) write_definition(pp, out, macro);
    }
}

static void define_assert(Preprocessor *pp) {
    Str name = str_from("assert"), setting = str_from("NDEBUG");
    const MacroChange *own = map_get(&pp->changes, setting);
    bool is_off = own ? own->macro : ask_outside(pp, setting, MACRO_IN_CODE);
    Str definition = str_from(is_off ? "assert(...) ((void)0)" : "assert assert");
    change_macro(pp, name, NULL);
    change_macro(pp, name, macro_from_text(definition, &pp->result->arena));
}

static void hold_back(Preprocessor *pp, Token place, Str name, const Library *library) {
    Buf macros = {0};
    bool is_assert = include_defines_assert(name);
    if (is_assert) define_assert(pp);
    vec_each (changed, &pp->changed_names) {
        const Macro *macro = ((MacroChange *)map_get(&pp->changes, *changed))->macro;
        if (macro && !is_assert && include_is_configured_by(macro))
            write_definition(pp, &macros, macro);
    }
    if (library) write_settings(pp, &macros, library);
    if (library) write_used_macros(pp, &macros, library);
    map_free(&pp->system_macros[true]);
    place.kind = TOKEN_INCLUDE;
    place.text = name;
    vec_push(
        &pp->result->includes,
        (Include){place, arena_str(&pp->result->arena, buf_str(&macros)), !pp->seen_code, library});
    buf_free(&macros);
    if (pp->seen_code) pp->pending = place;
}

// Inside braces a header is a part of the code around it.
// A header without a guard that is filled in from macros is meant to be included again.
static bool is_pattern(const Preprocessor *pp, const Library *library) {
    if (library->files.len > 1 || library->settings.used) return false;
    vec_each (name, &pp->changed_names)
        if (map_get(&library->words, *name)) return true;
    return false;
}

static bool hold_back_library(Preprocessor *pp, Token place, Str name, FoundHeader found) {
    const Surroundings *outside = pp->outside;
    const Library *library =
        outside->libraries && pp->open_braces <= 0
            ? library_index_find(outside->libraries, outside->search, name, found)
            : NULL;
    if (!library || (found.path && is_pattern(pp, library))) return false;
    bool has_path = found.path && !found.is_from_directory;
    hold_back(pp, place, has_path ? str_from(library->path) : name, library);
    return true;
}

static bool was_read_once(Preprocessor *pp, const char *path) {
    Str real = real_path(pp, path);
    return map_get(&pp->once, real) || ask_outside(pp, real, MACRO_HEADER_GUARD);
}

static bool obey_include(Preprocessor *pp, const Token *directive, Tokens line) {
    const Token *place = line.begin < line.end ? line.begin : directive;
    if (place->kind == TOKEN_STRAY) return lexer_explain_stray(pp->failure, place);
    if (line.begin->kind == TOKEN_WORD) line = expand(pp, line, EXPAND_CODE);
    HeaderName header = include_read_name(line, &pp->result->arena);
    Str name = header.text;
    if (!name.len) return token_fail(pp->failure, place, "#include needs \"a file\" or <a header>");
    FoundHeader found = find_header(pp, header, directive);
    const char *path = found.path;
    if (hold_back_library(pp, *place, name, found)) return true;
    if (!path && !pp->outside->has_system_header(pp->outside->context, name, false))
        return token_fail(pp->failure, place, "%s: No such file or directory", name.data);
    if (!path) hold_back(pp, *place, name, NULL);
    if (!path || was_read_once(pp, path)) return true;
    if (pp->files.len > INCLUDE_DEPTH_LIMIT)
        return token_fail(pp->failure, place,
                          "#include nests deeper than %d levels; does %s include itself?",
                          INCLUDE_DEPTH_LIMIT, name.data);
    Source *source = source_read(path);
    if (!source)
        return token_fail(pp->failure, place, "cannot read %s: %s", path,
                          errno == EFBIG ? "it is over the limit of 16 MiB" : strerror(errno));
    if (pp->outside->libraries) library_index_note_read(pp->outside->libraries, path);
    open_file(pp, span_whole(source));
    vec_last(&pp->files).next_directories = found.next;
    pp->included_bytes += source->text.len + BYTES_PER_FILE;
    source_release(source);
    return pp->included_bytes <= INCLUDED_BYTES_LIMIT ||
           token_fail(pp->failure, place, "included files add up to over the limit of 64 MiB");
}

static bool obey_define(Preprocessor *pp, Tokens line, Str guarded) {
    Macro *macro = macro_parse(line, &pp->result->arena, pp->failure);
    if (!macro) return false;
    macro->is_default = str_equal(macro->name, guarded);
    const Macro *outranking = ask_outside(pp, macro->name, MACRO_DEFINED);
    change_macro(pp, macro->name, outranking ? outranking : macro);
    return true;
}

static unsigned line_number(void *context, const Token *token) {
    Preprocessor *pp = context;
    return source_position(token->source, token->offset).line +
           (pp->files.len ? vec_last(&pp->files).line_shift : 0);
}

static unsigned next_counter(void *context, const Token *token) {
    Preprocessor *pp = context;
    const Surroundings *outside = pp->outside;
    Str name = str_from(outside->counter ? token->source->name : "");
    unsigned *uses = map_get(&pp->counters, name);
    if (!uses) map_put(&pp->counters, name, uses = arena_alloc(&pp->result->arena, sizeof *uses));
    unsigned nth = (*uses)++;
    return outside->counter ? outside->counter(outside->context, token->source, nth) : nth;
}

static Str line_name(void *context, const Token *word) {
    Preprocessor *pp = context;
    const Surroundings *outside = pp->outside;
    if (!outside->line_name) return word->text;
    return arena_str(&pp->result->arena,
                     outside->line_name(outside->context, word->source, word->text));
}

// Only __LINE__ and __FILE__ follow it: errors are still shown where the text stands.
static bool obey_line(Preprocessor *pp, const Token *directive, Tokens line) {
    line = expand(pp, line, EXPAND_CODE);
    if (line.begin->kind != TOKEN_NUMBER)
        return !pp->failure->kind && token_fail(pp->failure, directive, "#line needs a number");
    OpenFile *file = &vec_last(&pp->files);
    unsigned next = source_position(directive->source, file->lexer.line_end).line + 1;
    file->line_shift = (unsigned)strtoul(spell(pp, line).data, NULL, 10) - next;
    if (line.begin[1].kind == TOKEN_LITERAL) {
        Str definition =
            arena_printf(&pp->result->arena, "__FILE__ %.*s", STR_ARG(line.begin[1].text));
        file->name = macro_from_text(definition, &pp->result->arena);
    }
    return true;
}

static Token pragma_token(Preprocessor *pp, Token place, Tokens line) {
    bool expands = token_among(line.begin, "unroll omp pack");
    place.kind = TOKEN_PRAGMA;
    place.text =
        expands ? arena_printf(
                      &pp->result->arena, "%.*s %s", STR_ARG(line.begin->text),
                      spell(pp, expand(pp, (Tokens){line.begin + 1, line.end}, EXPAND_CODE)).data)
                : spell(pp, line);
    return place;
}

static void forget_change(Preprocessor *pp, Str name) {
    size_t kept = 0;
    vec_each (changed, &pp->changed_names)
        if (!str_equal(*changed, name)) pp->changed_names.items[kept++] = *changed;
    pp->changed_names.len = kept;
    map_put(&pp->changes, name, NULL);
}

static void pop_macro(Preprocessor *pp, const Token *place, Str name) {
    for (size_t i = pp->pushed.len; i-- > 0;) {
        PushedMacro *pushed = &pp->pushed.items[i];
        if (!str_equal(pushed->name, name)) continue;
        if (pushed->change)
            change_macro(pp, name, pushed->change->macro);
        else
            forget_change(pp, name);
        memmove(pushed, pushed + 1, (--pp->pushed.len - i) * sizeof *pushed);
        return;
    }
    if (pp->outside->was_left_pushed && pp->outside->was_left_pushed(pp->outside->context, name)) {
        token_fail(pp->failure, place,
                   "pop_macro cannot restore '%.*s' from a push_macro in another cell, or above a "
                   "magic line; keep the two together, or use #undef and #define",
                   STR_ARG(name));
        return;
    }
    source_describe(&pp->result->warnings, place->source, place->offset);
    buf_printf(&pp->result->warnings,
               ": warning: pop_macro does nothing, as this cell has not pushed '%.*s'\n",
               STR_ARG(name));
}

// Obeys push_macro("NAME") and pop_macro("NAME"). False for any other pragma.
static bool obey_macro_stack(Preprocessor *pp, Tokens line) {
    const Token *at = line.begin;
    if (!token_among(at, "push_macro pop_macro") || !token_is(at + 1, "(") ||
        at[2].kind != TOKEN_LITERAL)
        return false;
    Str name = str_slice(at[2].text, 1, at[2].text.len - 1);
    if (token_is(at, "pop_macro"))
        pop_macro(pp, at, name);
    else
        vec_push(&pp->pushed, (PushedMacro){name, map_get(&pp->changes, name)});
    return true;
}

static void obey_once(Preprocessor *pp, const Source *source) {
    Str path = real_path(pp, source->name);
    map_put(&pp->once, path, pp);
    if (pp->files.len > 1) vec_push(&pp->result->once, path);
}

static void obey_pragma(Preprocessor *pp, const Token *directive, Tokens line) {
    if (obey_macro_stack(pp, line)) return;
    if (token_is(line.begin, "once"))
        obey_once(pp, directive->source);
    else if (!token_among(line.begin, "comment warning region endregion"))
        pp->pending = pragma_token(pp, *directive, line);
}

static long run_test(void *context, const Token *test, Tokens argument) {
    Preprocessor *pp = context;
    if (!str_starts(test->text, "__has_include"))
        return pp->outside->run_test(pp->outside->context, test->text, spell(pp, argument));
    HeaderName name = include_read_name(argument, &pp->result->arena);
    if (!name.text.len)
        return token_fail(pp->failure, test, "%.*s needs \"a file\" or <a header>",
                          STR_ARG(test->text));
    // The compiler is asked first, so that the surroundings know that flags matter to this text.
    return pp->outside->has_system_header(pp->outside->context, name.text, true) ||
           find_header(pp, name, test).path;
}

// If the directive asks that one name be undefined and the next line defines it, that name.
static const Token *find_guard(Preprocessor *pp, const Token *directive, Tokens line,
                               bool *has_value) {
    const Token *name = token_is(directive, "ifndef") ? line.begin : NULL;
    if (token_is(directive, "if") && token_is(line.begin, "!") &&
        token_is(line.begin + 1, "defined")) {
        bool bracketed = token_is(line.begin + 2, "(");
        if (line.end - line.begin == (bracketed ? 5 : 3)) name = line.begin + 2 + bracketed;
    }
    if (!name || !token_is(&vec_last(&pp->files).ahead, "#")) return NULL;
    Lexer ahead = vec_last(&pp->files).lexer;
    Token keyword = lexer_next(&ahead), defined = lexer_next(&ahead);
    *has_value = !lexer_next(&ahead).starts_line;
    return token_is(&keyword, "define") && str_equal(defined.text, name->text) ? name : NULL;
}

static bool test(Preprocessor *pp, const Token *directive, Tokens line, bool *truth) {
    bool has_value = false;
    const Token *guard = find_guard(pp, directive, line, &has_value);
    if (guard && !map_get(&pp->changes, guard->text)) {
        MacroUse use = pp->files.len > 1 ? MACRO_HEADER_GUARD : MACRO_GUARD;
        const Macro *macro = ask_outside(pp, guard->text, use);
        *truth = macro ? macro->is_undefinition
                       : !is_compilers_test(pp, guard) && !ask_system(pp, guard->text, has_value);
        if (*truth) pp->guarded = guard->text;
        return true;
    }
    if (token_among(directive, "if elif")) {
        Tokens expanded = expand(pp, line, EXPAND_CONDITION);
        return !pp->failure->kind && condition_evaluate(expanded, directive, truth, pp->failure);
    }
    if (line.begin->kind != TOKEN_WORD)
        return token_fail(pp->failure, directive, "#%.*s needs the name of a macro",
                          STR_ARG(directive->text));
    *truth = is_defined(pp, line.begin) != str_ends(directive->text, "ndef");
    return true;
}

static bool is_active(const Preprocessor *pp) {
    return !pp->conditions.len || vec_last(&pp->conditions).active;
}

static bool obey_conditional(Preprocessor *pp, const Token *directive, Tokens line) {
    if (str_starts(directive->text, "if")) {
        Condition opened = {.directive = *directive, .was_taken = !is_active(pp)};
        vec_push(&pp->conditions, opened);
    } else if (pp->conditions.len == vec_last(&pp->files).outer_conditions) {
        return token_fail(pp->failure, directive, "#%.*s without #if", STR_ARG(directive->text));
    }
    if (token_is(directive, "endif")) {
        pp->conditions.len--;
        return true;
    }
    Condition *condition = &vec_last(&pp->conditions);
    if (condition->in_else)
        return token_fail(pp->failure, directive, "#%.*s after #else", STR_ARG(directive->text));
    condition->in_else = token_is(directive, "else");
    condition->active = !condition->was_taken;
    bool ok =
        !condition->active || condition->in_else || test(pp, directive, line, &condition->active);
    condition->was_taken |= condition->active;
    return ok;
}

static bool obey(Preprocessor *pp, const Token *directive, Tokens line) {
    Str guarded = pp->guarded;
    pp->guarded = str_from("");
    if (token_among(directive, "if ifdef ifndef elif elifdef elifndef else endif"))
        return obey_conditional(pp, directive, line);
    if (!is_active(pp) || token_is(directive, "ident") || directive->kind == TOKEN_NUMBER)
        return true;
    if (token_among(directive, "define undef") && line.begin->kind != TOKEN_WORD)
        return token_fail(pp->failure, directive, "#%.*s needs the name of a macro",
                          STR_ARG(directive->text));
    if (token_is(directive, "define")) return obey_define(pp, line, guarded);
    if (token_among(directive, "include include_next")) return obey_include(pp, directive, line);
    if (token_is(directive, "line")) return obey_line(pp, directive, line);
    if (token_is(directive, "error"))
        return token_fail(pp->failure, directive, "#error %s", spell(pp, line).data);
    if (token_is(directive, "undef")) {
        undefine(pp, line.begin);
    } else if (token_is(directive, "pragma")) {
        obey_pragma(pp, directive, line);
    } else if (token_is(directive, "warning")) {
        source_describe(&pp->result->warnings, directive->source, directive->offset);
        buf_printf(&pp->result->warnings, ": warning: %s\n", spell(pp, line).data);
    } else {
        return token_fail(pp->failure, directive,
                          "#%.*s is not a directive; a comment begins with // in C++",
                          STR_ARG(directive->text));
    }
    return true;
}

static void read_directive(Preprocessor *pp) {
    TokenVec tokens = {0};
    while (!vec_last(&pp->files).ahead.starts_line)
        vec_push(&tokens, take(pp));
    Tokens line = tokens_freeze(&tokens, &pp->result->arena);
    if (line.begin < line.end) obey(pp, line.begin, (Tokens){line.begin + 1, line.end});
}

static Token read_text(void *context) {
    Preprocessor *pp = context;
    while (pp->files.len && !pp->failure->kind) {
        Token token = take(pp);
        if (token.kind == TOKEN_END) {
            if (pp->conditions.len > vec_last(&pp->files).outer_conditions && !pp->outside->is_cut)
                token_fail(pp->failure, &vec_last(&pp->conditions).directive,
                           "this condition has no #endif");
            pp->files.len--;
        } else if (token.starts_line && token_is(&token, "#")) {
            read_directive(pp);
            token = pp->pending;
            pp->pending.kind = TOKEN_END;
            if (token.kind != TOKEN_END) return token;
        } else if (is_active(pp)) {
            pp->seen_code = true;
            pp->open_braces += token_is(&token, "{") - token_is(&token, "}");
            return token;
        }
    }
    return (Token){0};
}

// _Pragma("text") means what #pragma text does.
static void read_pragma_operator(Preprocessor *pp, Token keyword, TokenVec *out) {
    Token open = expander_next(pp->expander), string = expander_next(pp->expander),
          close = expander_next(pp->expander);
    if (!token_is(&open, "(") || string.kind != TOKEN_LITERAL || !token_is(&close, ")")) {
        if (!pp->failure->kind)
            token_fail(pp->failure, &keyword, "_Pragma needs one string in parentheses");
        return;
    }
    char *text = arena_alloc(&pp->result->arena, string.text.len);
    size_t len = 0;
    for (size_t at = 1; at + 1 < string.text.len; at++) {
        at += string.text.data[at] == '\\';
        text[len++] = string.text.data[at];
    }
    TokenVec line = {0};
    tokens_append(&line, tokens_from_text((Str){text, len}, &pp->result->arena));
    vec_each (token, &line) {
        token->source = keyword.source;
        token->offset = keyword.offset;
    }
    Tokens pragma = tokens_freeze(&line, &pp->result->arena);
    if (!obey_macro_stack(pp, pragma)) vec_push(out, pragma_token(pp, keyword, pragma));
}

static Tokens expand_system_call(void *context, Tokens call, UseShape shape) {
    Preprocessor *pp = context;
    Str name = call.begin->text;
    const Macro *macro =
        call.begin->painted || map_get(&pp->changes, name) ? NULL : ask_system(pp, name, true);
    if (!macro || !macro->takes_arguments) return (Tokens){0};
    // The arguments have been expanded, with the macros of their own place in the text.
    TokenVec written = {0};
    tokens_append(&written, call);
    for (const Token *at = call.begin + 1; at < call.end; at++)
        written.items[at - call.begin].painted |=
            !macro_uses_is_formula(at) || map_get(&pp->changes, at->text);
    pp->expands_system_call = true;
    Tokens result = expand(pp, tokens_freeze(&written, &pp->result->arena), EXPAND_CODE);
    pp->expands_system_call = false;
    bool defines_type = token_among(result.begin, "struct class union enum typedef");
    return (shape == SHAPE_OF_MACRO || defines_type) && !tokens_find(result, "_Pragma")
               ? result
               : (Tokens){0};
}

static bool expand_system_calls(Preprocessor *pp, UseKind kind) {
    Preprocessed *result = pp->result;
    TokenVec tokens = {0};
    if (macro_uses_expand(result->tokens, kind, expand_system_call, pp, &tokens)) {
        vec_each (token, &tokens)
            token->partner = 0;
        if (!pp->failure->kind) brackets_pair(&tokens, pp->failure);
        result->tokens = tokens_freeze(&tokens, &result->arena);
    }
    return !pp->failure->kind;
}

static void preprocessor_free(Preprocessor *pp) {
    expander_free(pp->expander);
    vec_free(&pp->files);
    vec_free(&pp->conditions);
    vec_free(&pp->changed_names);
    vec_free(&pp->pushed);
    map_free(&pp->changes);
    map_free(&pp->once);
    map_free(&pp->counters);
    map_free(&pp->system_macros[false]);
    map_free(&pp->system_macros[true]);
    for (size_t i = 0; i < countof(pp->answers); i++)
        map_free(&pp->answers[i]);
}

bool preprocess(Span text, const Surroundings *surroundings, Preprocessed *result,
                Failure *failure) {
    Preprocessor pp = {.outside = surroundings, .result = result, .failure = failure};
    pp.expander =
        expander_new((ExpanderInput){&pp, read_text, find_macro, is_defined, run_test, line_number,
                                     next_counter, line_name, &result->arena, failure});
    open_file(&pp, text);
    TokenVec tokens = {0};
    for (Token token; (token = expander_next(pp.expander)).kind != TOKEN_END;) {
        const Macro *named = token.painted ? look_up(&pp, &token, false) : NULL;
        token.is_undefined = named && named->is_undefinition;
        if (token_is(&token, "_Pragma"))
            read_pragma_operator(&pp, token, &tokens);
        else
            vec_push(&tokens, token);
    }
    bool ok = !failure->kind && brackets_pair(&tokens, failure);
    result->tokens = tokens_freeze(&tokens, &result->arena);
    ok = ok && expand_system_calls(&pp, USES_THAT_HIDE) &&
         expand_system_calls(&pp, USES_OF_FORMULAS);
    vec_each (name, &pp.changed_names)
        vec_push(&result->changes, *(MacroChange *)map_get(&pp.changes, *name));
    vec_each (pushed, &pp.pushed)
        vec_push(&result->left_pushed, pushed->name);
    preprocessor_free(&pp);
    return ok;
}

void preprocessed_free(Preprocessed *result) {
    vec_each (source, &result->sources)
        source_release(*source);
    vec_free(&result->sources);
    vec_free(&result->includes);
    vec_free(&result->changes);
    vec_free(&result->once);
    vec_free(&result->left_pushed);
    vec_free(&result->queries);
    buf_free(&result->warnings);
    arena_free(&result->arena);
}

bool preprocessed_macros_current(const Preprocessed *result, const Surroundings *surroundings) {
    vec_each (query, &result->queries) {
        const Macro *macro =
            surroundings->find_macro(surroundings->context, query->name, query->use);
        if ((macro ? macro->hash : 0) != query->answer) return false;
    }
    return true;
}

bool preprocessed_files_current(const Preprocessed *result) {
    vec_each (path, &result->absent)
        if (file_is_regular(path->data)) return false;
    // Contents are compared, as two quick writes can leave the same time stamp.
    bool same = true;
    for (size_t i = 1; same && i < result->sources.len; i++) {
        Source *now = source_read(result->sources.items[i]->name);
        same = now && str_equal(now->text, result->sources.items[i]->text);
        source_release(now);
    }
    return same;
}
