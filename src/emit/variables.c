#include "emit/variables.h"

void emit_binding_by_type(Buf *out, Str name, Str type, const Item *declaration) {
    // `struct stat` needs its keyword, as a function has the same name.
    const Specifiers *written = &declaration->specifiers;
    bool tagged =
        written->class_name &&
        str_equal(str_slice(type, 0, written->class_name->text.len), written->class_name->text);
    Str keyword = tagged ? written->class_key->text : str_from("");
    buf_printf(out, "[[maybe_unused]] auto &%.*s = ::cudacell::variable<%.*s %.*s>(\"%.*s\"); ",
               STR_ARG(name), STR_ARG(keyword), STR_ARG(type), STR_ARG(name));
}

void emit_binding_by_declaration(Buf *out, Str name, Item *declaration, FormKind form, Str inputs) {
    bool deduced = item_type_is_deduced(declaration);
    buf_printf(out, "auto cudacell_probe_%.*s = [] { %.*s", STR_ARG(name), STR_ARG(inputs));
    tokens_spell(out, form_new_variable(declaration, form, !deduced));
    buf_printf(out, " return ::cudacell::Tag<%s" ABI_NEW_VARIABLE "%.*s%s>{}; }; ",
               deduced ? "decltype(" : "", STR_ARG(name), deduced ? ")" : "");
    buf_printf(out,
               "[[maybe_unused]] auto &%1$.*2$s = ::cudacell::variable<typename "
               "decltype(cudacell_probe_%1$.*2$s())::type>(\"%1$.*2$s\"); ",
               name.data, (int)name.len);
}

void emit_binding_anew(Buf *out, const Item *declaration) {
    buf_puts(out, "[[maybe_unused]] ");
    tokens_spell(out, declaration->tokens);
}

Str emit_variable_symbol(Arena *arena, Str name, Str binding, bool is_upcoming, bool is_reference) {
    return arena_printf(arena,
                        "inline auto &cudacell_type_of_%1$.*2$s() { %3$s return %1$.*2$s; } extern "
                        "::cudacell::Unbound<decltype(cudacell_type_of_%1$.*2$s())> %4$s%1$.*2$s "
                        "asm(\"%5$s%1$.*2$s\") __attribute__((weak));",
                        name.data, (int)name.len, binding.data, is_reference ? "&" : "",
                        is_upcoming ? ABI_UPCOMING_VARIABLE : ABI_VARIABLE);
}
