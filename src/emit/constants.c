#include "emit/constants.h"

void emit_constant(Buf *out, ConstantStyle style, Str name, Str value) {
    const char *format = style == CONSTANT_AS_MACRO  ? "#define %.*s %.*s\n"
                         : style == CONSTANT_AS_TYPE ? "using %.*s = %.*s;\n"
                                                     : "constexpr auto %.*s = %.*s;\n";
    buf_printf(out, format, STR_ARG(name), STR_ARG(value));
}

void emit_constant_from_macro(Buf *out, const Macro *macro) {
    buf_printf(out, "constexpr auto %.*s = (", STR_ARG(macro->name));
    tokens_spell(out, macro->body);
    buf_puts(out, ");\n");
}
