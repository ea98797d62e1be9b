#include "emit/headers.h"

#include "base/file.h"
#include "emit/libraries.h"
#include "emit/tokens.h"
#include "source/include.h"

#include <ctype.h>
#include <stdio.h>

enum { ON_HOST = 1, ON_DEVICE = 2 };

typedef struct {
    const char *prefix;
    unsigned sides;
    const char *needed_by; // parts of words that show it is in use; NULL if it always is
} Header;

// The first match counts. What is not listed is for the host, always.
static const Header cuda_headers[] = {
    {"cuda_fp16.h", ON_HOST | ON_DEVICE, "half FP16"},
    {"cuda_bf16.h", ON_HOST | ON_DEVICE, "bfloat half BF16"},
    {"cuda_fp", ON_HOST | ON_DEVICE, NULL},
    {"cuComplex.h", ON_HOST | ON_DEVICE, NULL},
    {"math_constants.h", ON_HOST | ON_DEVICE, NULL},
    {"curand_kernel.h", ON_HOST | ON_DEVICE, "curand CURAND skipahead"},
    {"mma.h", ON_HOST | ON_DEVICE, "wmma nvcuda half bfloat"},
    {"cuda/", ON_HOST | ON_DEVICE, "cuda"},
    {"cooperative_groups", ON_DEVICE, "cooperative_groups"},
    {"cuda_pipeline", ON_DEVICE, NULL},
    {"cuda_awbarrier", ON_DEVICE, NULL},
    {"cub/cub.cuh", 0, "cub"},
    {"cub/device/", 0, "cub"},
    {"cub/", ON_DEVICE, "cub"},
    {"thrust/", 0, "thrust"},
    {"cublas", ON_HOST, "cublas CUBLAS Complex half bfloat"},
    // Parts of cuda_runtime.h that warn, or fail, when included alone.
    {"device_functions.h", 0, NULL},
    {"math_functions.h", 0, NULL},
    {"host_defines.h", 0, NULL},
    {"device_atomic_functions.h", 0, NULL},
    {"sm_", 0, NULL},
};

static const char c_headers[] =
    "assert.h complex.h ctype.h dirent.h dlfcn.h errno.h fcntl.h fenv.h float.h getopt.h "
    "inttypes.h limits.h locale.h malloc.h math.h memory.h omp.h pthread.h signal.h stdarg.h "
    "stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h strings.h time.h unistd.h wchar.h "
    "bits/stdc++.h";

// Parts of the names that cudacell/special_math.h declares.
static const char special_functions[] =
    "airy bessel beta ellint expint hermite hyperg laguerre legendre neumann zeta";

// Names of namespace std, by the libcu++ header that has them with the same meaning and layout.
// Each stands for its _t and _v too.
static const char *const borrowed_from_libcu[][2] = {
    {"limits", "numeric_limits"},
    {"array", "array"},
    {"utility", "pair make_pair swap exchange declval index_sequence make_index_sequence "
                "index_sequence_for integer_sequence make_integer_sequence"},
    {"type_traits",
     "add_const add_cv add_lvalue_reference add_pointer add_rvalue_reference add_volatile "
     "aligned_storage alignment_of bool_constant common_type conditional conjunction decay "
     "disjunction enable_if extent false_type integral_constant invoke_result is_abstract "
     "is_aggregate is_arithmetic is_array is_base_of is_class is_compound is_const is_convertible "
     "is_empty is_enum is_final is_floating_point is_function is_fundamental is_integral "
     "is_invocable is_invocable_r is_lvalue_reference is_member_pointer is_null_pointer is_object "
     "is_pointer is_polymorphic is_reference is_rvalue_reference is_same is_scalar is_signed "
     "is_standard_layout is_trivially_copyable is_union is_unsigned is_void is_volatile "
     "make_signed make_unsigned negation rank remove_all_extents remove_const remove_cv "
     "remove_cvref remove_extent remove_pointer remove_reference remove_volatile true_type "
     "type_identity underlying_type void_t"},
};

// By the macro of cudacell/device_math.h that completes them.
static const char *const math_functions[][2] = {
    {"UNARY", "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh "
              "tanh asinh acosh atanh erf erfc tgamma lgamma floor ceil round trunc rint nearbyint "
              "fabs"},
    {"BINARY", "pow atan2 fmod hypot fmin fmax fdim copysign remainder nextafter"},
    {"TERNARY", "fma"},
    {"STD", "abs labs llabs ldexp frexp modf lround llround lrint llrint logb ilogb scalbn "
            "isnan isinf isfinite signbit "
            "sqrtf expf logf powf sinf cosf tanf tanhf fabsf fminf fmaxf floorf ceilf printf "
            "memcpy memset malloc free"},
};

static const Header *find_header(Str name) {
    static const Header other = {"", ON_HOST, NULL};
    for (size_t i = 0; i < countof(cuda_headers); i++)
        if (str_starts(name, cuda_headers[i].prefix)) return &cuda_headers[i];
    return &other;
}

bool headers_are_for_host(Str name) {
    return (find_header(name)->sides & ON_HOST) && !str_is(name, "nvToolsExt.h");
}

bool headers_have_math_function(Str name) {
    Str plain = str_slice(name, 0, name.len - str_ends(name, "f"));
    for (size_t i = 0; i < countof(math_functions); i++)
        if (str_among(name, math_functions[i][1]) || str_among(plain, math_functions[i][1]))
            return true;
    return false;
}

static bool is_needed(const Unit *unit, const Header *header) {
    // These two are namespaces, and too common as parts of words.
    if (header->needed_by && str_among(str_from(header->needed_by), "cub cuda"))
        return unit_uses(unit, header->needed_by);
    return !header->needed_by || unit_mentions(unit, header->needed_by);
}

bool headers_are_stable(const Toolchain *tools, Str name) {
    if (str_among(name, c_headers) || str_starts(name, "sys/") ||
        (!str_contains(name, ".") && !str_contains(name, "/")))
        return true;
    Arena arena = {0};
    bool found = toolchain_header(tools, name, &arena) != NULL;
    arena_free(&arena);
    return found;
}

void headers_write_host(const Unit *unit, const Toolchain *tools, Text *text) {
    Buf *stable = &text->input->header;
    bool withholds_thrust = false;
    bool all_stable = true, whole = unit->form == FORM_WHOLE || unit->has_nvcc_headers;
    buf_printf(stable, "#include <cudacell/%s.h>\n",
               unit->is_program && !unit_uses(unit, "cudacell") ? "program" : "notebook");
    vec_each (include, &unit->includes) {
        // CUDA 13 moved this one, which most older programs name.
        Str name = str_is(include->name.text, "nvToolsExt.h") ? str_from("nvtx3/nvToolsExt.h")
                                                              : include->name.text;
        const Header *header = find_header(name);
        bool readable = whole || (header->sides & ON_HOST);
        bool wanted = (whole && unit->is_program) || (readable && is_needed(unit, header));
        withholds_thrust |= !wanted && (str_starts(name, "thrust/") || str_is(name, "cub/cub.cuh"));
        if (!wanted || include_defines_assert(name)) continue;
        if (include->library) {
            all_stable &= !libraries_write_host(unit, include, text);
            continue;
        }
        if (headers_are_stable(tools, name)) {
            buf_printf(stable, "%s#include <%s>\n", include->macros.data, name.data);
            continue;
        }
        all_stable = false;
        // In a program, one that follows other code may need that code, and keeps its place.
        if (unit->is_program && !include->leads && !include->macros.len) continue;
        text_add_lines(text, "%s", include->macros.data);
        text_add_tokens(text, (Tokens){&include->name, &include->name + 1});
    }
    if (withholds_thrust && !whole && !unit->is_program)
        buf_puts(stable, "#include <cudacell/brought_by_thrust.h>\n");
    // Another library's header may use them unseen.
    if (!all_stable || unit_mentions(unit, special_functions))
        buf_puts(stable, "#include <cudacell/special_math.h>\n");
    if (unit_uses(unit, "cudacell")) text_add_lines(text, "#include <cudacell/data.h>");
    // Initialisers run in the order of the text, so this parts the libraries' from the notebook's.
    if (!all_stable && !unit->is_program)
        text_add_lines(
            text,
            "[[maybe_unused]] static int cudacell_after_libraries = " ABI_LIBRARIES_INITIALIZED
            "();");
    text->input->reads_other_headers = !all_stable;
}

static bool includes(const Unit *unit, const char *prefix) {
    vec_each (include, &unit->includes)
        if (str_starts(include->name.text, prefix)) return true;
    return false;
}

// NVRTC cannot read cub/cub.cuh, so each BlockReduce or WarpScan gets the header named after it.
static void write_cub_parts(const Unit *unit, Text *text) {
    static const char parts[] = "BlockAdjacentDifference BlockDiscontinuity BlockExchange "
                                "BlockHistogram BlockLoad BlockMergeSort BlockRadixRank "
                                "BlockRadixSort BlockReduce BlockRunLengthDecode BlockScan "
                                "BlockShuffle BlockStore WarpExchange WarpLoad "
                                "WarpMergeSort WarpReduce WarpScan WarpStore";
    text_add_lines(text, "#include <cub/util_ptx.cuh>");
    for (Str rest = str_from(parts); rest.len;) {
        Str part = str_cut(&rest, ' ');
        if (!map_get(&unit->words, part)) continue;
        Buf file = {0};
        for (size_t i = 0; i < part.len; i++)
            buf_printf(&file, "%s%c", i && isupper(part.data[i]) ? "_" : "", tolower(part.data[i]));
        text_add_lines(text, "#include <cub/%s/%s.cuh>", part.data[0] == 'B' ? "block" : "warp",
                       buf_text(&file));
        buf_free(&file);
    }
}

// The headers of cuBLAS and cuFFT are for the host, but kernels use the types that they bring.
static void write_library_types(const Unit *unit, Text *text) {
    bool has_halves =
        includes(unit, "cublas") || includes(unit, "cusparse") || includes(unit, "cusolver");
    if (has_halves && unit_mentions(unit, "bfloat16"))
        text_add_lines(text, "#include <cuda_bf16.h>");
    if (has_halves && (unit_uses(unit, "half") || unit_mentions(unit, "__half half2 2half")))
        text_add_lines(text, "#include <cuda_fp16.h>");
    if ((has_halves || includes(unit, "cufft")) && unit_mentions(unit, "Complex cufft"))
        text_add_lines(text, "#include <cuComplex.h>\n"
                             "typedef float cufftReal;\n"
                             "typedef double cufftDoubleReal;\n"
                             "typedef cuComplex cufftComplex;\n"
                             "typedef cuDoubleComplex cufftDoubleComplex;");
}

static bool uses_driver_types(const Unit *unit) {
    return unit_mentions(unit, "CUtensorMap CUdeviceptr CUresult CU_TENSOR_MAP cuuint") ||
           (includes(unit, "cuda.h") && unit_uses(unit, "CUDA_VERSION"));
}

static bool names_std(const Unit *unit, Str word) {
    if (!map_get(&unit->words, word)) return false;
    vec_each (entry, &unit->entries) {
        Tokens tokens = item_form(entry->item, FORM_DEVICE)->tokens;
        for (const Token *at = tokens.begin; at + 2 < tokens.end; at++)
            if (token_is(at, "std") && str_equal(at[2].text, word) &&
                !(token_is(at - 1, "::") && token_is(at - 2, "cuda")))
                return true;
    }
    return false;
}

// The host knows a kernel, a variable or a type by its name, so that must stay.
static void write_replacement(const Unit *unit, const char *macro, Str name, Buf *lines) {
    if (!map_get(&unit->words, name) || map_get(&unit->own_names, name)) return;
    vec_each (entry, &unit->entries)
        if (str_equal(entry->item->name, name) &&
            (entry->item->kind != ITEM_FUNCTION || item_is_kernel(entry->item)))
            return;
    buf_printf(lines,
               "CUDACELL_%1$s(%2$.*3$s, " ABI_OWN_NAME "%2$.*3$s)\n"
               "#define %2$.*3$s " ABI_OWN_NAME "%2$.*3$s\n",
               macro, name.data, (int)name.len);
}

// A library's function of that name, such as cuda::std::isnan, has no replacement and needs none.
static bool names_in_other_namespace(const Unit *unit, Str word) {
    vec_each (entry, &unit->entries) {
        Tokens tokens = item_form(entry->item, FORM_DEVICE)->tokens;
        for (const Token *at = tokens.begin; at < tokens.end; at++)
            if (str_equal(at->text, word) && token_is(at - 1, "::") && !token_is_global_name(at) &&
                (!token_is(at - 2, "std") || token_is(at - 4, "cuda")))
                return true;
    }
    return false;
}

static void write_math(const Unit *unit, Text *text) {
    bool uses_std = unit_uses(unit, "std");
    Buf lines = {0};
    for (size_t i = 0; i < countof(math_functions); i++) {
        const char *macro = math_functions[i][0];
        if (!uses_std && strcmp(macro, "STD") == 0) continue;
        for (Str rest = str_from(math_functions[i][1]); rest.len;) {
            Str name = str_cut(&rest, ' ');
            if (map_get(&unit->words, name))
                buf_printf(&lines, "CUDACELL_%s(%.*s)\n", macro, STR_ARG(name));
        }
    }
    write_replacement(unit, "POW", str_from("pow"), &lines);
    for (Str rest = str_from("isnan isinf isfinite signbit"), name;
         (name = str_cut(&rest, ' ')).len;)
        if (map_get(&unit->words, name) && !names_in_other_namespace(unit, name))
            write_replacement(unit, "TEST", name, &lines);
    if (uses_std || lines.len)
        text_add_lines(text, "#include <cudacell/device_math.h>\n%s", buf_text(&lines));
    buf_free(&lines);
}

static void write_borrowed_names(const Unit *unit, Text *text, Buf *declarations) {
    static const char *const endings[] = {"", "_t", "_v"};
    for (size_t i = 0; unit_uses(unit, "std") && i < countof(borrowed_from_libcu); i++) {
        size_t known = declarations->len;
        for (Str rest = str_from(borrowed_from_libcu[i][1]); rest.len;) {
            Str stem = str_cut(&rest, ' ');
            for (size_t k = 0; k < countof(endings); k++) {
                char name[64];
                snprintf(name, sizeof name, "%.*s%s", STR_ARG(stem), endings[k]);
                if (!names_std(unit, str_from(name))) continue;
                if (str_is(stem, "numeric_limits"))
                    buf_puts(declarations, "#include <cudacell/device_limits.h>\n");
                else
                    buf_printf(declarations, "namespace std { using ::cuda::std::%s; }\n", name);
            }
        }
        if (declarations->len > known)
            text_add_lines(text, "#include <cuda/std/%s>", borrowed_from_libcu[i][0]);
    }
}

// NVRTC takes one for a host function, although it stands in device code.
static bool has_generic_lambda(const Unit *unit) {
    if (!unit_uses(unit, "auto")) return false;
    vec_each (entry, &unit->entries) {
        Tokens code = item_form(entry->item, FORM_DEVICE)->tokens;
        for (const Token *at = code.begin; at + 1 < code.end; at++)
            if (token_is(at, "]") && token_is(at + 1, "(") &&
                tokens_find((Tokens){at, tokens_closer(at + 1, code.end)}, "auto"))
                return true;
    }
    return false;
}

void headers_write_device(const Unit *unit, Text *text) {
    // libcu++ makes these long long, or shorter. They must be long, as on the host, or a template
    // instance named by the host would pick other specialisations here.
    static const char wide_types[] =
        "int64_t uint64_t intptr_t uintptr_t intmax_t uintmax_t int_least64_t uint_least64_t "
        "int_fast16_t int_fast32_t int_fast64_t uint_fast16_t uint_fast32_t uint_fast64_t";
    for (Str rest = str_from(wide_types), name; (name = str_cut(&rest, ' ')).len;)
        text_add_lines(text, "#define %1$.*2$s libcu_%1$.*2$s", name.data, (int)name.len);
    vec_each (include, &unit->includes) {
        Str name = include->name.text;
        const Header *header = find_header(name);
        text->input->reads_other_headers |= include->library && (header->sides & ON_DEVICE);
        if ((header->sides & ON_DEVICE) && is_needed(unit, header))
            text_add_lines(text, "%s#include <%s>", include->macros.data, name.data);
    }
    if (includes(unit, "cub/cub.cuh") && unit_uses(unit, "cub")) write_cub_parts(unit, text);
    write_library_types(unit, text);
    Buf borrowed = {0};
    write_borrowed_names(unit, text, &borrowed);
    Buf later = {0};
    libraries_write_device(unit, &later, &borrowed);
    CompilerInput *input = text->input;
    input->reads_other_headers |= later.len > 0;
    if (later.len) text_add_lines(text, "#include <cuda/std/cstdint>\n#include <cuda/std/climits>");
    if (uses_driver_types(unit)) buf_puts(&later, "#include <cuda.h>\n");
    input->has_unmarked_functions = later.len > 0 || has_generic_lambda(unit);
    for (Str rest = str_from(wide_types), name; (name = str_cut(&rest, ' ')).len;)
        text_add_lines(text, "#undef %.*s", STR_ARG(name));
    if (later.len) text_add_lines(text, "#include <cudacell/device.h>\n%s", later.data);
    if (str_contains(buf_str(&input->code), "#include")) {
        input->header = input->code;
        input->code = (Buf){0};
    }
    text_add_lines(text, "#pragma nv_hdrstop\n%s", buf_text(&borrowed));
    buf_free(&borrowed);
    buf_free(&later);
    // After CUDA's own headers, which define some of the same names without asking.
    text_add_lines(text, "#include <cudacell/device.h>");
    write_math(unit, text);
    // Some of CUDA's own headers bring them.
    if (unit_mentions(unit,
                      "cudaGridDependencySynchronize cudaTriggerProgrammaticLaunchCompletion"))
        text_add_lines(text, "#ifndef __CUDA_DEVICE_RUNTIME_API_H__\n#include "
                             "<cudacell/dependent_launch.h>\n#endif");
}

static bool has_empty_array(const Unit *unit) {
    vec_each (entry, &unit->entries) {
        Tokens tokens = entry->item->tokens;
        for (const Token *at = tokens.begin; at < tokens.end; at++)
            if (token_is(at, "array") && token_opens_template(at + 1) &&
                token_is(token_closer(at + 1) - 1, "0"))
                return true;
    }
    return false;
}

// Where a name that is borrowed from libcu++ would not mean what it does in the C++ library.
static const char *borrowing_differs(const Unit *unit) {
    if (unit->form != FORM_DEVICE || !unit_uses(unit, "std")) return NULL;
    if (unit_mentions(unit, "int128") && unit_mentions(unit, "is_ make_"))
        return "a trait of a 128-bit integer";
    return unit_uses(unit, "array") && has_empty_array(unit) ? "an empty std::array" : NULL;
}

const char *headers_need_nvcc(const Unit *unit) {
    static const char device_wide[] =
        "DeviceReduce DeviceScan DeviceRadix DeviceSe DeviceHistogram DeviceMerge DevicePartition "
        "DeviceRunLength DeviceAdjacent DeviceFor DeviceTransform DeviceCopy DeviceMemcpy "
        "CachingDevice";
    if (unit_uses(unit, "thrust") && includes(unit, "thrust/")) return "Thrust";
    if (libraries_in_use_have(unit, HEADER_LAUNCHES)) return "a library that launches kernels";
    if (libraries_in_use_have(unit, HEADER_HAS_DEVICE_VARIABLES) ||
        libraries_table_may_be_written(unit))
        return "a library with device variables";
    if (libraries_in_use_need_nvcc(unit)) return "a library whose types depend on __CUDACC__";
    if (unit_uses(unit, "cub") && includes(unit, "cub/") && unit_mentions(unit, device_wide))
        return "device-wide CUB";
    return borrowing_differs(unit);
}
