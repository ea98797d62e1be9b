// Finds a magic, parses its options and calls it.
#include "magics/magic.h"

#include "magics/state.h"
#include "source/shell_words.h"
#include "source/token.h"

#include <ctype.h>

typedef Vec(Source *) Sources;

// The candidate nearest to a mistyped word.
typedef struct {
    Str typed, best;
    size_t distance;
} Suggestion;

static size_t edit_distance(Str a, Str b) {
    enum { LONGEST = 32 };
    if (a.len >= LONGEST || b.len >= LONGEST) return LONGEST;
    size_t row[LONGEST];
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.len; j++) {
            size_t replace = diagonal + (tolower((unsigned char)a.data[i - 1]) !=
                                         tolower((unsigned char)b.data[j - 1]));
            size_t skip = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replace < skip ? replace : skip;
        }
    }
    return row[b.len];
}

static void consider(Suggestion *suggestion, const char *words) {
    for (Str rest = str_from(words); rest.len;) {
        Str word = str_cut(&rest, ' ');
        bool extends = suggestion->typed.len > 3 &&
                       str_equal(str_slice(word, 0, suggestion->typed.len), suggestion->typed);
        size_t distance = extends ? 1 : edit_distance(suggestion->typed, word);
        if (distance <= 2 + word.len / 8 && distance + 1 < word.len &&
            (!suggestion->best.len || distance < suggestion->distance))
            *suggestion = (Suggestion){suggestion->typed, word, distance};
    }
}

Str magic_name_in(Span line) {
    Str text = span_text(line);
    if (str_starts(text, "!")) return str_slice(text, 0, 1);
    size_t start = str_starts(text, "%%") ? 2 : str_starts(text, "%"), end = start;
    while (end < text.len && is_name_byte(text.data[end]))
        end++;
    return str_slice(text, start, end);
}

const Magic *magic_find(Str name) {
    for (const Magic *const *magic = magic_table; *magic; magic++)
        if (str_among(name, (*magic)->name)) return *magic;
    return NULL;
}

static Str first_word(const char *words) {
    return (Str){words, strcspn(words, " ")};
}

void magic_write_help(Buf *out, const Magic *magic) {
    Str name = first_word(magic->name);
    const char *sign = str_is(name, "!") ? "" : "%", *usage = magic->usage ? magic->usage : "";
    if (magic->forms & MAGIC_LINE)
        buf_printf(out, "%s%.*s %s%s\n", sign, STR_ARG(name), magic->options ? "[OPTIONS] " : "",
                   usage);
    if (magic->forms & MAGIC_CELL)
        buf_printf(out, "%%%%%.*s %s%s\n", STR_ARG(name), magic->options ? "[OPTIONS] " : "",
                   magic->forms & MAGIC_LINE ? "" : usage);
    buf_printf(out, "\n%s\n", magic->help);
    if (magic->name[name.len]) buf_printf(out, "Also named:%s\n", magic->name + name.len);
    for (const MagicOption *option = magic->options; option && option->name; option++)
        buf_printf(out, "%s  %s %s\n      %s\n", option == magic->options ? "\n" : "", option->name,
                   option->value ? option->value : "", option->help);
}

const GivenOption *magic_option(const MagicCall *call, const char *name) {
    for (size_t i = call->options.len; i > 0; i--)
        if (str_is(first_word(call->options.items[i - 1].option->name), name))
            return &call->options.items[i - 1];
    return NULL;
}

bool magic_usage_error(MagicCall *call, const char *format, ...) {
    Buf message = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    failure_set(call->execution->failure, FAILURE_USAGE, "%s", buf_text(&message));
    buf_free(&message);
    return false;
}

const char **magic_words(MagicCall *call, Str text) {
    return shell_words_split(text, call->arena, call->execution->failure);
}

// In the cell itself where the value stands there letter for letter, so that errors point at it.
static Span value_span(const MagicCall *call, Str written, Str value, Str option, Sources *made) {
    Source *cell = call->rest.source;
    const char *same = value.len ? memmem(written.data, written.len, value.data, value.len) : NULL;
    if (same)
        return (Span){cell, (size_t)(same - cell->text.data),
                      (size_t)(same - cell->text.data) + value.len};
    vec_push(made, source_new(arena_str(call->arena, option).data, value));
    return span_whole(vec_last(made));
}

static bool fail_unknown_option(MagicCall *call, const Magic *magic, Str typed) {
    Suggestion suggestion = {.typed = typed};
    for (const MagicOption *option = magic->options; option->name; option++)
        consider(&suggestion, option->name);
    Str name = first_word(magic->name);
    magic_usage_error(call, "%%%.*s has no option %.*s", STR_ARG(name), STR_ARG(typed));
    Buf *message = &call->execution->failure->message;
    if (suggestion.best.len) buf_printf(message, "; did you mean %.*s?", STR_ARG(suggestion.best));
    buf_printf(message,
               "\n%%%.*s? lists its options. Put -- before a statement that begins with a dash.",
               STR_ARG(name));
    return false;
}

static const MagicOption *find_option(const Magic *magic, Str name) {
    for (const MagicOption *option = magic->options; option->name; option++)
        if (str_among(name, option->name)) return option;
    return NULL;
}

static bool take_option(MagicCall *call, const Magic *magic, Str *rest, Sources *made) {
    Str name = str_slice(*rest, 0, 1);
    while (name.len < rest->len && (isalnum((unsigned char)rest->data[name.len]) ||
                                    rest->data[name.len] == '-' || rest->data[name.len] == '_'))
        name.len++;
    const MagicOption *option = find_option(magic, name),
                      *short_option = find_option(magic, str_slice(name, 0, 2));
    if (!option && short_option && short_option->value && isdigit((unsigned char)name.data[2]))
        option = short_option, name.len = 2; // -n100
    if (!option) return fail_unknown_option(call, magic, name);
    *rest = str_slice(*rest, name.len, rest->len);
    GivenOption given = {option, str_from(""), {0}};
    bool joined = str_starts(*rest, "=");
    if (joined && !option->value)
        return magic_usage_error(call, "%.*s takes no value", STR_ARG(name));
    if (option->value) {
        Str written = *rest = shell_words_skip_blanks(str_slice(*rest, joined, rest->len));
        if (!rest->len)
            return magic_usage_error(call, "%.*s needs a value: %s", STR_ARG(name), option->value);
        if (!shell_words_take(rest, &given.value, call->arena, call->execution->failure))
            return false;
        given.span = value_span(call, str_slice(written, 0, written.len - rest->len), given.value,
                                name, made);
    }
    vec_push(&call->options, given);
    return true;
}

static bool parse_options(MagicCall *call, const Magic *magic, Sources *made) {
    Str rest = shell_words_skip_blanks(span_text(call->rest));
    if (magic->options && (str_starts(rest, "\u2013") || str_starts(rest, "\u2014")))
        return magic_usage_error(
            call, "the option begins with a typographic dash (%.3s); type - or -- instead",
            rest.data);
    while (magic->options && rest.len > 1 && rest.data[0] == '-' &&
           (rest.data[1] == '-' || isalpha((unsigned char)rest.data[1]))) {
        Str after = str_slice(rest, 2, rest.len);
        bool separator =
            rest.data[1] == '-' && (!after.len || shell_words_skip_blanks(after).len < after.len);
        if (separator)
            rest = after;
        else if (!take_option(call, magic, &rest, made))
            return false;
        rest = shell_words_skip_blanks(rest);
        if (separator) break;
    }
    call->rest.start = call->rest.end - rest.len;
    return true;
}

static bool fail_unknown_magic(MagicCall *call, Str typed) {
    Suggestion suggestion = {.typed = typed};
    for (const Magic *const *magic = magic_table; *magic; magic++)
        consider(&suggestion, (*magic)->name);
    magic_usage_error(call, "there is no magic %s%.*s", call->is_cell ? "%%" : "%",
                      STR_ARG(str_slice(typed, 0, 80)));
    Buf *message = &call->execution->failure->message;
    unsigned forms = suggestion.best.len ? magic_find(suggestion.best)->forms : 0;
    if (forms)
        buf_printf(message, "; did you mean %s%.*s?",
                   forms == MAGIC_CELL || (call->is_cell && forms != MAGIC_LINE) ? "%%" : "%",
                   STR_ARG(suggestion.best));
    buf_puts(message, "\n%lsmagic lists them all.");
    return false;
}

static bool call_named(MagicCall *call, Str name) {
    const Magic *magic = magic_find(name);
    if (!magic) return fail_unknown_magic(call, name);
    if (!str_is(name, "!") && str_among(magic_line(call), "? ??")) {
        Buf help = {0};
        magic_write_help(&help, magic);
        call->execution->frontend->page(call->execution->frontend, buf_str(&help));
        buf_free(&help);
        return true;
    }
    if (!(magic->forms & (call->is_cell ? MAGIC_CELL : MAGIC_LINE)))
        return magic_usage_error(call, "%.*s is a %s magic: write %s%.*s", STR_ARG(name),
                                 call->is_cell ? "line" : "cell", call->is_cell ? "%" : "%%",
                                 STR_ARG(name));
    Sources made = {0};
    bool ok = parse_options(call, magic, &made) && magic->run(call);
    vec_each (source, &made)
        source_release(*source);
    vec_free(&made);
    return ok;
}

bool magic_dispatch(MagicState *state, Execution *execution, Span line, Span *body) {
    Arena arena = {0};
    Str text = span_text(line), name = magic_name_in(line);
    MagicCall call = {.state = state,
                      .engine = state->engine,
                      .execution = execution,
                      .arena = &arena,
                      .name = name,
                      .rest = line,
                      .is_cell = str_starts(text, "%%")};
    call.rest.start += (size_t)(name.data - text.data) + name.len;
    if (call.is_cell) {
        call.body = *body;
        body->start = body->end;
    }
    bool ok = call_named(&call, name);
    vec_free(&call.options);
    arena_free(&arena);
    return ok;
}
