#include "emit/probes.h"

#include "emit/headers.h"
#include "emit/own_names.h"

void emit_macro_probe(const Includes *includes, const Toolchain *tools, CompilerInput *input) {
    buf_puts(&input->code, "#include <cuda_runtime.h>\n#include <cudacell/program.h>\n");
    vec_each (include, includes) {
        // The stamp is all that is needed to tell when a library's macros change.
        if (include->library)
            buf_printf(&input->code, "// %lx\n", include->library->stamp);
        else
            input->reads_other_headers |= !headers_are_stable(tools, include->name.text);
        buf_printf(&input->code, "%1$s#if __has_include(<%2$s>)\n#include <%2$s>\n#endif\n",
                   include->macros.data, include->name.text.data);
    }
}

void emit_test_probe(Str test, Str argument, Buf *out) {
    buf_printf(out, "#ifndef %.*s\n0\n", STR_ARG(test));
    if (!argument.len)
        buf_puts(out, "#else\n1\n");
    else if (str_is(test, "__has_include")) // it may stand only in a condition
        buf_printf(out, "#elif __has_include(%.*s)\n1\n#else\n0\n", STR_ARG(argument));
    else
        buf_printf(out, "#else\n%.*s(%.*s)\n", STR_ARG(test), STR_ARG(argument));
    buf_puts(out, "#endif\n");
}

void emit_predefined_probe(Target target, const Options *options, Buf *out) {
    // NVRTC cannot list its macros, so it is asked for each that it may share with nvcc.
    char *names = alloc_printf(
        "__CUDA_ARCH__ __CUDA_ARCH_LIST__ __CUDA_ARCH_SPECIFIC__ __CUDA_ARCH_FAMILY_SPECIFIC__ "
        "__CUDA_ARCH_FEAT_SM%d_ALL __CUDACC__ __CUDACC_DEBUG__ __CUDACC_VER_MAJOR__ "
        "__CUDACC_VER_MINOR__ __CUDACC_VER_BUILD__ __CUDA_API_VER_MAJOR__ __CUDA_API_VER_MINOR__ "
        "__CUDACC_DEVICE_ATOMIC_BUILTINS__ __NVCC_DIAG_PRAGMA_SUPPORT__",
        target.ptx.number);
    buf_puts(out, "#define QUOTE(text) #text\n"
                  "#define TELL(name, value) asm volatile(\"" PROBE_MARK
                  "\" #name \" \" QUOTE(value));\n"
                  "__global__ void tell() {\n"
                  "TELL(__NVCC__, 1) TELL(__CUDACC_EXTENDED_LAMBDA__, 1)\n"
                  "TELL(__CUDACC_RELAXED_CONSTEXPR__, 1)\n");
    if (options->relocatable) buf_puts(out, "TELL(__CUDACC_RDC__, 1)\n");
    for (Str rest = str_from(names), name; (name = str_cut(&rest, ' ')).len;)
        buf_printf(out, "#ifdef %1$.*2$s\nTELL(%1$.*2$s, %1$.*2$s)\n#endif\n", name.data,
                   (int)name.len);
    buf_puts(out, "}\n");
    free(names);
}

void emit_value_probe(const Unit *unit, const Item *constant, CompilerInput *input) {
    Str name = arena_printf(unit->arena, "%.*s%.*s", STR_ARG(item_path(constant)),
                            STR_ARG(constant->name));
    buf_printf(&input->code, "extern const long double " ABI_CONSTANT "%lx = %.*s;\n", constant->id,
               STR_ARG(own_names_apply_to_text(unit, name)));
}

void emit_size_probe(const Unit *unit, const Strs *types, Buf *out) {
    buf_puts(out, "\ntemplate <unsigned long...> struct " SIZE_PROBE ";\n");
    for (size_t i = 0; i < types->len; i++)
        buf_printf(out, SIZE_PROBE "<%1$zu, sizeof(%2$s), alignof(%2$s)> " ABI_PROBE "%1$zu;\n", i,
                   own_names_apply_to_text(unit, types->items[i]).data);
}

void emit_name_probe(const Includes *includes, Str name, bool uses_std, CompilerInput *input) {
    buf_puts(&input->header, "#include <cudacell/notebook.h>\n");
    vec_each (include, includes)
        if (!include->library && headers_are_for_host(include->name.text))
            buf_printf(&input->header, "%s#include <%s>\n", include->macros.data,
                       include->name.text.data);
    // The name of a macro with arguments is no expression.
    buf_printf(&input->code, "%s#ifndef %.*s\nvoid " ABI_PROBE "() { (void)%.*s; }\n#endif\n",
               uses_std ? "using namespace std;\n" : "", STR_ARG(name), STR_ARG(name));
}
