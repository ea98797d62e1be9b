// Cells may see different meanings of one macro, so each #define or #undef goes just above the
// first definition that needs it. Where the two sides differ, both stand under #if.
#include "emit/readable.h"

#include "emit/own_names.h"

#define OWN_PREFIX "my_"

// What a cell may use without an #include.
static const struct {
    const char *name;
    const char *parts; // of the words that show it is needed; NULL if it always is
    const char *words; // whole ones that do
} automatic_headers[] = {
    {"cassert", NULL, ""},
    {"cctype", "isal digit isspace isupper islower isprint ispunct toupper tolower", ""},
    {"cerrno", "errno EINVAL ERANGE ENOMEM ENOENT EINTR EAGAIN EDOM", ""},
    {"cfloat", "FLT_ DBL_", ""},
    {"cinttypes", "PRI SCN imax", ""},
    {"climits", "_MAX _MIN CHAR_BIT", ""},
    {"cmath", NULL, ""},
    {"cstdint", NULL, ""},
    {"cstdio", NULL, ""},
    {"cstdlib", NULL, ""},
    {"cstring", NULL, ""},
    {"ctime", "time CLOCK", "clock nanosleep tm"},
    {"exception", "exception terminate", ""},
    {"vector", "std", ""},
    {"unistd.h", "getp getopt getcwd gethostname _FILENO execv execl",
     "read write close access sleep usleep alarm sysconf isatty unlink lseek fork pipe dup dup2 "
     "_exit chdir rmdir ftruncate fsync"},
    {"cuda_profiler_api.h", "cudaProfiler", ""},
    {"nvtx3/nvToolsExt.h", "nvtx", ""},
};

static Str with_plain_prefix(Arena *arena, Str text) {
    for (ptrdiff_t at; (at = str_find(text, ABI_OWN_NAME)) >= 0;)
        text = arena_printf(arena, "%.*s" OWN_PREFIX "%.*s", (int)at, text.data,
                            STR_ARG(str_slice(text, (size_t)at + strlen(ABI_OWN_NAME), text.len)));
    return text;
}

// A global lambda can have no captures, and needs none: what it uses is global too.
static void drop_captures(TokenVec *tokens, const Item *variable) {
    const Token *equals = variable->declarator.initializer;
    if (!equals || !token_is(equals, "=") || !token_is(equals + 1, "[")) return;
    for (Tokens list = token_inside(equals + 1); list.begin < list.end;) {
        Tokens capture = take_list_element(&list);
        if (capture.end - capture.begin > 1 + token_is(capture.begin, "&")) continue;
        for (const Token *at = capture.begin; at < capture.end + token_is(capture.end, ","); at++)
            tokens->items[at - variable->tokens.begin].text.len = 0;
    }
}

Tokens readable_tokens(const Unit *unit, const UnitEntry *entry) {
    Item *item = entry->item;
    bool is_prototype = entry->kind == ENTRY_PROTOTYPE;
    Tokens all = is_prototype ? form_prototype(item, FORM_WHOLE) : item->tokens;
    all = own_names_apply(unit, item, all);
    TokenVec tokens = {0};
    for (const Token *at = all.begin; at < all.end; at++) {
        if (at->kind == TOKEN_GENERATED && !str_is(at->text, ";")) continue;
        vec_push(&tokens, *at);
        vec_last(&tokens).text = with_plain_prefix(unit->arena, at->text);
    }
    if (item->kind == ITEM_VARIABLE) drop_captures(&tokens, item);
    return tokens_freeze(&tokens, unit->arena);
}

Str readable_spell(Tokens tokens, Arena *arena) {
    enum { INDENT = 4 };
    Buf text = {0};
    int braces = 0, parentheses = 0;
    const Token *previous = NULL;
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        if (!at->text.len) continue;
        braces -= token_is(at, "}");
        bool is_pragma = at->kind == TOKEN_PRAGMA;
        bool after_statement = previous && !parentheses && !token_among(at, "; , )") &&
                               (token_is(previous, ";") ||
                                (previous->spaced && at->spaced && token_among(previous, "{ }")));
        if (previous && (after_statement || is_pragma || previous->kind == TOKEN_PRAGMA))
            buf_printf(&text, "\n%*s", INDENT * braces, "");
        else if (previous && !str_is(at->text, ";") && tokens_need_space(previous, at))
            buf_putc(&text, ' ');
        if (is_pragma) buf_puts(&text, "#pragma ");
        buf_add(&text, at->text);
        braces += token_is(at, "{");
        parentheses += token_is(at, "(") - token_is(at, ")");
        previous = at;
    }
    Str kept = arena_str(arena, buf_str(&text));
    buf_free(&text);
    return kept;
}

typedef struct {
    Arena *arena;
    Strs blocks; // each of whole lines
    Map macros;  // of MacroMeaning, as the file stands so far
    const Scope *scope;
} Writer;

static bool same_scope(const Scope *a, const Scope *b) {
    return a && b ? str_equal(a->opening, b->opening) && same_scope(a->outer, b->outer) : a == b;
}

static bool encloses(const Scope *outer, const Scope *scope) {
    return same_scope(outer, scope) || (scope && encloses(outer, scope->outer));
}

static void open_down_to(Writer *writer, const Scope *scope) {
    if (same_scope(writer->scope, scope)) return;
    open_down_to(writer, scope->outer);
    bool is_unnamed = str_is(scope->name, UNNAMED_NAMESPACE);
    vec_push(&writer->blocks,
             arena_printf(writer->arena, "%s {\n", is_unnamed ? "namespace" : scope->opening.data));
    writer->scope = scope;
}

static void move_to(Writer *writer, const Scope *scope) {
    for (; !encloses(writer->scope, scope); writer->scope = writer->scope->outer)
        vec_push(&writer->blocks, str_from("}\n"));
    open_down_to(writer, scope);
}

static void write_macros(Writer *writer, const MacroMeanings *needs) {
    Buf lines = {0};
    vec_each (need, needs) {
        const MacroMeaning *now = map_get(&writer->macros, need->name);
        if ((now ? now->hash : 0) == need->hash) continue;
        const char *name = arena_str(writer->arena, need->name).data;
        if (now && now->sets_aside) buf_printf(&lines, "#pragma pop_macro(\"%s\")\n", name);
        if (need->sets_aside) buf_printf(&lines, "#pragma push_macro(\"%s\")\n", name);
        if (need->sets_aside || (now && now->hash && (need->hash || !now->sets_aside)))
            buf_printf(&lines, "#undef %s\n", name);
        if (need->hash && !need->sets_aside)
            buf_printf(&lines, "#define %.*s\n", STR_ARG(need->definition));
        map_put(&writer->macros, need->name, need);
    }
    if (lines.len) vec_push(&writer->blocks, arena_str(writer->arena, buf_str(&lines)));
    buf_free(&lines);
}

// A using-directive or an alias may name a namespace of which nothing stands above it.
static bool is_named_by_directive(const Unit *unit, Str empty_namespace) {
    Tokens words = tokens_from_text(empty_namespace, unit->arena);
    vec_each (entry, &unit->entries) {
        Tokens tokens = entry->item->tokens;
        if (str_equal(unit_empty_namespace(entry->item->scope, unit->arena), empty_namespace))
            return false;
        for (const Token *at = tokens.begin; at < tokens.end; at++) {
            if (!token_is(at, "namespace")) continue;
            const Token *name = skip_past_semicolon(at, tokens.end) - 2;
            if (tokens_find(words, arena_str(unit->arena, name->text).data))
                return !tokens_find(words, UNNAMED_NAMESPACE);
        }
    }
    return false;
}

static Strs write_side(const Unit *unit, const Passages *passages) {
    Writer writer = {.arena = unit->arena};
    vec_each (empty, &unit->namespaces)
        if (is_named_by_directive(unit, *empty))
            vec_push(&writer.blocks, arena_printf(writer.arena, "%s\n", empty->data));
    vec_each (passage, passages) {
        move_to(&writer, passage->scope);
        write_macros(&writer, &passage->needs);
        Str text = passage->text;
        if (passage->pack)
            text = arena_printf(writer.arena, "#pragma pack(push, %u)\n%.*s\n#pragma pack(pop)",
                                passage->pack, STR_ARG(text));
        if (text.len && passage->host_options.len)
            text = arena_printf(writer.arena,
                                "#pragma GCC push_options\n%s%.*s\n#pragma GCC pop_options",
                                passage->host_options.data, STR_ARG(text));
        if (text.len) vec_push(&writer.blocks, arena_printf(writer.arena, "%.*s\n", STR_ARG(text)));
        vec_each (left, &passage->leaves)
            map_put(&writer.macros, left->name, left);
    }
    move_to(&writer, NULL);
    map_free(&writer.macros);
    return writer.blocks;
}

static void add_blocks(Buf *out, const Strs *blocks, size_t start, size_t end) {
    for (size_t i = start; i < end; i++) {
        buf_putc(out, '\n');
        buf_add(out, blocks->items[i]);
    }
}

static void add_sides(Buf *out, const Strs *host, const Strs *device) {
    size_t start = 0, host_end = host->len, device_end = device->len;
    while (start < host_end && start < device_end &&
           str_equal(host->items[start], device->items[start]))
        start++;
    while (start < host_end && start < device_end &&
           str_equal(host->items[host_end - 1], device->items[device_end - 1]))
        host_end--, device_end--;
    add_blocks(out, host, 0, start);
    if (start < host_end || start < device_end) {
        buf_puts(out, "\n#ifdef __CUDA_ARCH__\n");
        add_blocks(out, device, start, device_end);
        buf_puts(out, "\n#else\n");
        add_blocks(out, host, start, host_end);
        buf_puts(out, "\n#endif\n");
    }
    add_blocks(out, host, host_end, host->len);
}

static bool has_include(const Includes *includes, Str name) {
    vec_each (include, includes)
        if (str_equal(include->name.text, name)) return true;
    return false;
}

static void add_includes(Buf *out, const Unit *const units[2]) {
    const Includes *own = &units[0]->includes;
    for (size_t i = 0; i < countof(automatic_headers); i++) {
        const char *name = automatic_headers[i].name, *parts = automatic_headers[i].parts;
        bool is_needed = !parts;
        for (size_t side = 0; parts && side < 2; side++) {
            is_needed |= unit_mentions(units[side], parts);
            for (Str rest = str_from(automatic_headers[i].words); rest.len;)
                is_needed |= map_get(&units[side]->words, str_cut(&rest, ' ')) != NULL;
        }
        if (is_needed && !has_include(own, str_from(name)))
            buf_printf(out, "#include <%s>\n", name);
    }
    for (size_t side = 0; side < 2; side++) {
        vec_each (include, &units[side]->includes) {
            Str name = include->name.text;
            if (side && has_include(own, name)) continue;
            buf_printf(out, "%s#include <%s%.*s>\n", include->macros.data,
                       str_is(name, "nvToolsExt.h") ? "nvtx3/" : "", STR_ARG(name));
        }
    }
}

void readable_write(Buf *out, const Unit *const units[2], const Passages passages[2], Str flags) {
    buf_printf(out,
               "// Exported from a notebook, which compiled it with these flags of nvcc:\n"
               "//     %.*s\n",
               STR_ARG(flags));
    for (size_t i = 0; i < units[0]->own_names.cap; i++) {
        const MapSlot *own = &units[0]->own_names.slots[i];
        if (own->value && map_get(&units[0]->words, own->key))
            buf_printf(
                out, "// Its %1$.*2$s is " OWN_PREFIX "%1$.*2$s here, as a header has that name.\n",
                own->key.data, (int)own->key.len);
    }
    buf_putc(out, '\n');
    add_includes(out, units);
    Strs host = write_side(units[0], &passages[0]), device = write_side(units[1], &passages[1]);
    add_sides(out, &host, &device);
    vec_free(&host);
    vec_free(&device);
}
