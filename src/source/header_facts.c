// Not the lexer, which is many times slower: <cute/tensor.hpp> alone brings 12 MB.
#include "source/header_facts.h"

#include "base/map.h"
#include "source/macro_uses.h"

typedef enum { IN_CODE, IN_CONDITION, IN_OTHER_DIRECTIVE } Place;

typedef struct {
    HeaderFacts facts;
    Arena *arena;
    const char *begin, *at, *end;
    Place place;
    Str previous; // word
    Map seen;
    uint64_t
        class_braces;   // a bit for each open brace, the innermost lowest: whether it is a class's
    bool follows_class; // the brace that closes one came last
    // Since the last brace or semicolon.
    uint64_t words_hash;
    Str class_name, declared;
    bool has_class_key, has_parenthesis, is_alias, is_extern, has_value;
} Scanner;

bool header_has_usual_ending(Str name) {
    const char *dot = memrchr(name.data, '.', name.len);
    return dot && str_among(str_slice(name, (size_t)(dot - name.data), name.len),
                            ".h .hpp .hh .hxx .cuh .inl .ipp");
}

static Str rest_of(const Scanner *scanner) {
    return (Str){scanner->at, (size_t)(scanner->end - scanner->at)};
}

static void skip_to(Scanner *scanner, const char *text) {
    ptrdiff_t found = str_find(rest_of(scanner), text);
    scanner->at = found < 0 ? scanner->end : scanner->at + found;
}

static void skip_blanks(Scanner *scanner) {
    while (scanner->at < scanner->end && (*scanner->at == ' ' || *scanner->at == '\t'))
        scanner->at++;
}

static Str take_word(Scanner *scanner) {
    skip_blanks(scanner);
    const char *start = scanner->at;
    while (scanner->at < scanner->end && is_name_byte(*scanner->at))
        scanner->at++;
    return (Str){start, (size_t)(scanner->at - start)};
}

// From its opening byte to `closer`, or to the end of the line.
static Str take_quoted(Scanner *scanner, char closer) {
    const char *start = ++scanner->at;
    while (scanner->at < scanner->end && *scanner->at != closer && *scanner->at != '\n')
        scanner->at += *scanner->at == '\\' && scanner->at + 1 < scanner->end ? 2 : 1;
    Str inside = {start, (size_t)(scanner->at - start)};
    scanner->at += scanner->at < scanner->end && *scanner->at == closer;
    return inside;
}

static void read_directive(Scanner *scanner) {
    HeaderFacts *facts = &scanner->facts;
    Arena *arena = scanner->arena;
    scanner->at++;
    Str keyword = take_word(scanner);
    bool is_condition = str_starts(keyword, "if") || str_starts(keyword, "elif");
    scanner->place = is_condition ? IN_CONDITION : IN_OTHER_DIRECTIVE;
    facts->conditions += is_condition;
    if (str_is(keyword, "define"))
        list_push(arena, &facts->macros, arena_str(arena, take_word(scanner)));
    skip_blanks(scanner);
    bool is_quoted = str_starts(rest_of(scanner), "\"");
    if (!str_among(keyword, "include define") || !(is_quoted || str_starts(rest_of(scanner), "<")))
        return;
    Str name = take_quoted(scanner, is_quoted ? '"' : '>');
    // A macro that names a header is likely to follow an #include.
    if (name.len && (str_is(keyword, "include") || header_has_usual_ending(name)))
        list_push(arena, &facts->includes, (HeaderName){arena_str(arena, name), is_quoted});
}

// A __constant__ with a value is mostly a table that its library has left without a const.
static bool read_table(Scanner *scanner) {
    Str rest = rest_of(scanner), head = str_cut(&rest, ';');
    if (!str_contains(head, "=")) return false;
    head = str_cut(&head, '=');
    head = str_trim(str_cut(&head, '['));
    size_t start = head.len;
    while (start && is_name_byte(head.data[start - 1]))
        start--;
    list_push(scanner->arena, &scanner->facts.tables,
              arena_str(scanner->arena, str_slice(head, start, head.len)));
    return true;
}

// After a word such as __device__, which a function, a lambda or a constant may have too.
static bool declares_variable(const Scanner *scanner, Str previous) {
    Str rest = rest_of(scanner), head = {rest.data, 0};
    while (head.len < rest.len && !strchr("(){[=;#\\/", rest.data[head.len]))
        head.len++;
    bool is_pointer = str_contains(head, "*");
    return head.len < rest.len && strchr("{[=;", rest.data[head.len]) && str_trim(head).len &&
           !str_contains_any(head, "operator constexpr __shared__ ->") &&
           !str_is(previous, "constexpr") &&
           (is_pointer || (!str_contains(head, "const ") && !str_is(previous, "const")));
}

// As in `} __align__(16);`, `} PACKED Header;` and `[[gnu::packed]]`.
static bool is_gnu_layout(const Scanner *scanner, Str previous, Str word) {
    if (str_is(previous, "gnu")) return str_among(word, "aligned packed");
    if (!scanner->follows_class) return false;
    Str rest = str_trim(str_slice(rest_of(scanner), 0, strlen("    (")));
    return macro_uses_is_in_capitals(word) || str_starts(word, "__") || str_starts(rest, "(") ||
           (rest.len && is_name_byte(*rest.data));
}

static void read_word(Scanner *scanner) {
    HeaderFacts *facts = &scanner->facts;
    Str word = take_word(scanner), previous = scanner->previous;
    scanner->previous = word;
    if (scanner->place == IN_CODE) {
        if (is_gnu_layout(scanner, previous, word)) facts->traits |= HEADER_HAS_GNU_LAYOUT;
        scanner->follows_class = false;
        scanner->is_alias |= str_is(word, "typedef") || str_is(word, "using");
        if (scanner->is_extern &&
            (!scanner->has_parenthesis || memcmp(word.data - 2, "(*", 2) == 0))
            list_push(scanner->arena, &facts->externs, arena_str(scanner->arena, word));
        scanner->is_extern |= str_is(word, "extern");
        if ((scanner->class_braces & 1) || scanner->is_alias)
            scanner->words_hash = str_hash(word, scanner->words_hash);
        if (str_is(word, "struct") || str_is(word, "class") || str_is(word, "union") ||
            str_is(word, "enum")) {
            scanner->has_class_key = true;
            scanner->class_name.len = 0;
        }
    }
    // As in `#define REAL float`.
    if (scanner->place == IN_OTHER_DIRECTIVE && str_among(word, "float double int long unsigned"))
        facts->layouts = str_hash(word, facts->layouts);
    if (scanner->place != IN_CONDITION && !map_get(&scanner->seen, word)) {
        map_put(&scanner->seen, word, scanner);
        list_push(scanner->arena, &facts->words, arena_str(scanner->arena, word));
    }
    if (scanner->place == IN_CONDITION) {
        if (str_is(word, "__CUDACC_RTC__")) facts->traits |= HEADER_KNOWS_NVRTC;
        if (str_starts(word, "__CUDACC") || str_starts(word, "__NVCC"))
            facts->traits |= HEADER_ASKS_FOR_NVCC;
        if (!isdigit((unsigned char)*word.data) && !str_is(word, "defined"))
            list_push(scanner->arena, &facts->settings, arena_str(scanner->arena, word));
    } else if (*word.data == '_') {
        if (str_among(word, "__device__ __global__")) facts->traits |= HEADER_HAS_DEVICE_CODE;
        if (scanner->place == IN_CODE && str_among(word, "__global__ __constant__ __managed__"))
            facts->traits |= HEADER_HAS_KERNELS;
        if (scanner->place == IN_CODE && str_among(word, "__device__ __constant__ __managed__") &&
            declares_variable(scanner, previous) &&
            !(str_is(word, "__constant__") && read_table(scanner)))
            facts->traits |= HEADER_HAS_DEVICE_VARIABLES;
    } else if (word.len == strlen("main") && str_is(word, "main") && str_is(previous, "int")) {
        facts->traits |= HEADER_HAS_MAIN;
    } else if (!facts->first_namespace.len && str_is(previous, "namespace") &&
               previous.data + previous.len + 1 == word.data &&
               !str_among(word, "std cuda detail internal")) {
        facts->first_namespace = arena_str(scanner->arena, word);
    }
}

// Whether the last word is the name in `float *name(`, and not one that is called.
static bool follows_type(const Scanner *scanner) {
    const char *at = scanner->previous.data;
    while (at && at > scanner->begin && isspace((unsigned char)at[-1]))
        at--;
    Str before = {scanner->begin, at ? (size_t)(at - scanner->begin) : 0};
    return before.len && (is_name_byte(at[-1]) || strchr("*&>", at[-1])) &&
           !str_ends(before, "->") && !str_ends(before, "return") && !str_ends(before, "else");
}

static void follow_declarations(Scanner *scanner, char byte) {
    scanner->has_value |= byte == '=';
    if (byte == '(' && !scanner->has_value && !scanner->declared.len &&
        !str_starts(scanner->previous, "__") && follows_type(scanner))
        scanner->declared = scanner->previous;
    if (byte == ';' && scanner->declared.len && !(scanner->class_braces & 1))
        list_push(scanner->arena, &scanner->facts.prototypes,
                  arena_str(scanner->arena, scanner->declared));
    if (byte == '{' || byte == '}' || byte == ';')
        scanner->declared.len = scanner->is_extern = scanner->has_value = false;
}

static void follow_members(Scanner *scanner, char byte) {
    if (!isspace((unsigned char)byte))
        scanner->follows_class = byte == '}' && (scanner->class_braces & 1);
    scanner->has_parenthesis |= byte == '(' && !str_among(scanner->previous, "alignas __align__");
    // The name is the last word before the bases, the arguments of a specialisation, or the body.
    if (scanner->has_class_key && !scanner->class_name.len &&
        (byte == ':' || byte == '<' || byte == '{'))
        scanner->class_name = scanner->previous;
    if (byte != '{' && byte != '}' && byte != ';') return;
    if (scanner->words_hash && !scanner->has_parenthesis)
        scanner->facts.layouts = scanner->facts.layouts * 31 + scanner->words_hash;
    bool opens_class = byte == '{' && scanner->has_class_key && !scanner->has_parenthesis;
    if (opens_class && scanner->class_name.len)
        list_push(scanner->arena, &scanner->facts.classes,
                  arena_str(scanner->arena, scanner->class_name));
    scanner->class_name.len = 0;
    if (byte == '}') scanner->class_braces >>= 1;
    if (byte == '{') scanner->class_braces = scanner->class_braces << 1 | opens_class;
    scanner->words_hash = scanner->has_class_key = scanner->has_parenthesis = scanner->is_alias =
        false;
}

static void read_punctuation(Scanner *scanner) {
    Str rest = rest_of(scanner);
    if (*rest.data == '/' && str_starts(rest, "//")) {
        skip_to(scanner, "\n");
    } else if (*rest.data == '/' && str_starts(rest, "/*")) {
        scanner->at += strlen("/*");
        skip_to(scanner, "*/");
        scanner->at = str_slice(rest_of(scanner), strlen("*/"), SIZE_MAX).data;
    } else if (*rest.data == '\\') {
        scanner->at = str_slice(rest, str_starts(rest, "\\\r\n") ? 3 : 2, SIZE_MAX).data;
    } else if (*rest.data == '"' || *rest.data == '\'') {
        take_quoted(scanner, *rest.data);
    } else {
        if (*rest.data == '<' && str_starts(rest, "<<<") && !str_is(scanner->previous, "operator"))
            scanner->facts.traits |= HEADER_LAUNCHES;
        if (scanner->place == IN_CODE) follow_declarations(scanner, *rest.data);
        if (scanner->place == IN_CODE) follow_members(scanner, *rest.data);
        if (*rest.data == '\n') scanner->place = IN_CODE;
        scanner->at++;
    }
}

HeaderFacts header_facts_read(Str text, Arena *arena) {
    Scanner scanner = {
        .arena = arena, .begin = text.data, .at = text.data, .end = text.data + text.len};
    while (scanner.at < scanner.end) {
        if (*scanner.at == ' ')
            scanner.at++;
        else if (*scanner.at == '#' && scanner.place == IN_CODE)
            read_directive(&scanner);
        else if (is_name_byte(*scanner.at))
            read_word(&scanner);
        else
            read_punctuation(&scanner);
    }
    if (scanner.facts.tables.len && str_contains(text, "cudaMemcpyToSymbol"))
        scanner.facts.traits |= HEADER_HAS_DEVICE_VARIABLES;
    map_free(&scanner.seen);
    return scanner.facts;
}
