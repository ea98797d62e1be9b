#include "emit/emit.h"

#include "emit/headers.h"

void emit_for_host(const Unit *unit, const Toolchain *tools, CompilerInput *input) {
    Text text = {.input = input};
    headers_write_host(unit, tools, &text);
    unit_write_code(unit, &text);
}

void emit_for_nvrtc(const Unit *unit, CompilerInput *input) {
    Text text = {.input = input};
    headers_write_device(unit, &text);
    unit_write_code(unit, &text);
}

static bool views_differ(const Unit *host, const Unit *device, Labels *labels) {
    CompilerInput views[] = {{.labels = labels}, {.labels = labels}};
    unit_write_code(host, &(Text){.input = &views[0]});
    unit_write_code(device, &(Text){.input = &views[1]});
    bool differ = !str_equal(buf_str(&views[0].code), buf_str(&views[1].code));
    input_free(&views[0]);
    input_free(&views[1]);
    return differ;
}

void emit_for_nvcc(const Unit *host, const Unit *device, const Toolchain *tools,
                   CompilerInput *input) {
    Text text = {.input = input};
    headers_write_host(host, tools, &text);
    bool differ = views_differ(host, device, input->labels);
    if (differ) text_add_lines(&text, "#ifndef __CUDA_ARCH__");
    unit_write_code(host, &text);
    if (!differ) return;
    text_add_lines(&text, "#else");
    unit_write_code(device, &text);
    text_add_lines(&text, "#endif");
}

void emit_verbatim(Span code, Buf *out) {
    buf_printf(out, "#line %u \"", source_position(code.source, code.start).line);
    for (const char *byte = code.source->name; *byte; byte++) {
        if (strchr("\"\\\n\r", *byte))
            buf_printf(out, "\\%03o", *byte);
        else
            buf_putc(out, *byte);
    }
    buf_puts(out, "\"\n");
    buf_add(out, span_text(code));
}

void emit_instances(StrList expressions, CompilerInput *input) {
    for (size_t i = 0; i < expressions.len; i++)
        buf_printf(&input->code, "\nauto cudacell_instance_%zu = %s;\n", i,
                   expressions.items[i].data);
}

Str emit_usual_header(void) {
    return str_from("#include <cudacell/notebook.h>\n");
}
