// The host compiler gets every library, as a .cpp file would, but with nvcc's version macros:
// CUTLASS leaves out its calls to the driver without them. NVRTC gets few, as it can read few.
#include "emit/libraries.h"

static bool is_used(const Unit *unit, const Library *library) {
    const Map *names = &library->namespaces;
    for (size_t i = 0; i < names->cap; i++)
        if (names->slots[i].value && map_get(&unit->words, names->slots[i].key)) return true;
    return !names->used;
}

// The stamp makes an edited library another text, for caches and precompiled headers. A notebook
// remembers its libraries when `%options --reset` has taken their folders away.
static void write_include(Buf *out, const Include *include) {
    buf_printf(out,
               "%1$s#define CUDACELL_LIBRARY_%2$lx\n"
               "#if __has_include(<%3$s>)\n#include <%3$s>\n#endif\n",
               include->macros.data, include->library->stamp, include->name.text.data);
}

bool libraries_write_host(const Unit *unit, const Include *include, Text *text) {
    const Library *library = include->library;
    bool is_whole = unit->form == FORM_WHOLE;
    if (!is_whole && (library->traits & HEADER_LAUNCHES)) return false;
    Buf *header = &text->input->header;
    if (!str_contains(buf_str(header), "special_math.h"))
        buf_puts(header, "#include <cudacell/special_math.h>\n");
    bool is_for_cuda = !is_whole && (library->traits & HEADER_HAS_DEVICE_CODE);
    if (is_for_cuda) buf_puts(header, "#include <cudacell/library_begin.h>\n");
    // Its macros are expanded as under nvcc, and must fit its text: fmt's drop their constexpr.
    bool claims_nvcc =
        !is_whole && !is_for_cuda && map_get(&library->settings, str_from("__NVCC__"));
    if (claims_nvcc) buf_puts(header, "#include <cudacell/nvcc_version.h>\n#define __NVCC__ 1\n");
    // In a program, one that follows other code may need that code, and keeps its place.
    if (unit->is_program && !include->leads && !is_for_cuda && !claims_nvcc)
        text_add_lines(text, "%s// %lx", include->macros.data, library->stamp);
    else
        write_include(header, include);
    if (claims_nvcc) buf_puts(header, "#undef __NVCC__\n");
    if (is_for_cuda) buf_puts(header, "#pragma pop_macro(\"__global__\")\n");
    return true;
}

static bool is_for_nvrtc(const Library *library) {
    return (library->traits & HEADER_HAS_DEVICE_CODE) && !(library->traits & HEADER_LAUNCHES) &&
           ((library->traits & HEADER_KNOWS_NVRTC) ||
            !(library->traits & (HEADER_NEEDS_HOST | HEADER_HAS_GNU_LAYOUT)));
}

// So that `using namespace Eigen;` does not send every kernel to nvcc.
static void declare_namespaces(const Unit *unit, const Library *library, Buf *out) {
    vec_each (entry, &unit->entries) {
        Tokens tokens = entry->item->tokens;
        if (entry->item->kind != ITEM_DIRECTIVE || !token_is(tokens.begin + 1, "namespace") ||
            !map_get(&library->namespaces, tokens.begin[2].text))
            continue;
        buf_puts(out, "namespace ");
        tokens_spell(out, (Tokens){tokens.begin + 2, tokens.end - 1});
        buf_puts(out, " {}\n");
    }
}

void libraries_write_device(const Unit *unit, Buf *includes, Buf *declarations) {
    vec_each (include, &unit->includes) {
        if (!include->library || !is_used(unit, include->library)) continue;
        if (is_for_nvrtc(include->library))
            write_include(includes, include);
        else
            declare_namespaces(unit, include->library, declarations);
    }
}

bool libraries_have_namespace(const Unit *unit, Str name) {
    vec_each (include, &unit->includes)
        if (include->library && map_get(&include->library->namespaces, name)) return true;
    return false;
}

bool libraries_in_use_have(const Unit *unit, HeaderTrait trait) {
    vec_each (include, &unit->includes)
        if (include->library && (include->library->traits & trait) &&
            is_used(unit, include->library))
            return true;
    return false;
}

static bool is_keyword(Str word) {
    Token token = {.kind = TOKEN_WORD, .text = word};
    return str_starts(word, "__") || token_is_builtin_type(&token) || token_is_modifier(&token) ||
           str_among(word, "auto class else enum for if namespace return sizeof struct template "
                           "typedef typename using while");
}

// Without a namespace, any of its words may be a function that returns one of its classes.
static bool is_named(const Unit *unit, const Library *library) {
    if (library->namespaces.used && is_used(unit, library)) return true;
    const Map *names = library->namespaces.used ? &library->classes : &library->words;
    for (size_t i = 0; i < unit->words.cap; i++) {
        const MapSlot *word = &unit->words.slots[i];
        if (word->value && map_get(names, word->key) && !is_keyword(word->key)) return true;
    }
    return false;
}

bool libraries_in_use_need_nvcc(const Unit *unit) {
    vec_each (include, &unit->includes)
        if (include->library && include->library->needs_nvcc && is_named(unit, include->library))
            return true;
    return false;
}

bool libraries_table_may_be_written(const Unit *unit) {
    vec_each (include, &unit->includes) {
        const Map *tables = include->library ? &include->library->tables : &(Map){0};
        for (size_t i = 0; i < tables->cap; i++)
            if (tables->slots[i].value && map_get(&unit->words, tables->slots[i].key))
                return unit_mentions(unit, "Symbol");
    }
    return false;
}
