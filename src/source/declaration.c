#include "source/declaration.h"

static const struct {
    const char *words;
    unsigned specifies;
} modifiers[] = {
    {"__host__", SPECIFIES_HOST},
    {"__device__", SPECIFIES_DEVICE},
    {"__global__", SPECIFIES_GLOBAL},
    {"__constant__", SPECIFIES_CONSTANT_SPACE},
    {"__managed__", SPECIFIES_MANAGED},
    {"__shared__", SPECIFIES_SHARED},
    {"typedef", SPECIFIES_TYPEDEF},
    {"static", SPECIFIES_STATIC},
    {"extern", SPECIFIES_EXTERN},
    {"const", SPECIFIES_CONST},
    {"constexpr consteval", SPECIFIES_CONSTEXPR},
    {"inline __inline __inline__ __forceinline__", SPECIFIES_INLINE},
    {"virtual", SPECIFIES_VIRTUAL},
    {"friend", SPECIFIES_FRIEND},
    {"volatile mutable explicit register thread_local constinit typename __thread __noinline__ "
     "__inline_hint__ __nv_pure__ __grid_constant__ __extension__ __restrict__ __restrict "
     "CUDART_CB CUDARTAPI",
     0},
};

static const char not_names[] =
    "new delete throw return goto sizeof alignof typeid this true false "
    "nullptr not and or xor compl bitand bitor if else for while do "
    "switch case default break continue try catch using namespace asm "
    "static_assert static_cast const_cast dynamic_cast reinterpret_cast";

bool token_is_builtin_type(const Token *token) {
    return token_among(token, "void bool char short int long float double signed unsigned auto "
                              "wchar_t char8_t char16_t char32_t __int128 _Complex");
}

bool token_is_modifier(const Token *token) {
    for (size_t i = 0; i < countof(modifiers); i++)
        if (token_among(token, modifiers[i].words)) return true;
    return false;
}

bool token_is_system_scalar(const Token *token) {
    Str word = token->text;
    if (token->kind != TOKEN_WORD) return false;
    if (str_ends(word, "_t") || token_among(token, "uint ushort ulong dim3 half __half"))
        return true;
    char lanes = word.data[word.len - 1];
    Str element = str_slice(word, word.data[0] == 'u', word.len - 1);
    return lanes >= '1' && lanes <= '4' &&
           str_among(element, "char short int long longlong float double half");
}

const Token *skip_attributes(const Token *at) {
    for (;;) {
        if (token_is(at, "[") && token_is(at + 1, "["))
            at = token_skip(at);
        else if (at->kind == TOKEN_WORD && token_is(at + 1, "(") &&
                 token_among(at, "__attribute__ __attribute alignas __align__ __builtin_align__ "
                                 "__declspec __launch_bounds__ __maxnreg__ __cluster_dims__ "
                                 "__block_size__ __local_maxnreg__"))
            at = token_skip(at + 1);
        else
            return at;
    }
}

static const Token *skip_operator_symbol(const Token *at) {
    if (token_among(at, "( [")) at = token_skip(at);
    while (at->kind && !token_among(at, "( ; ) ] }"))
        at = token_opens_template(at) ? token_closer(at) + 1 : token_skip(at);
    return at;
}

const Token *skip_name(const Token *at, const Token **last) {
    const Token *end = at;
    for (at += token_is(at, "::");; at = end + 1) {
        at += token_is(at, "~") || (at > end && token_is(at, "template"));
        if (at->kind != TOKEN_WORD || token_among(at, not_names)) return end;
        *last = at;
        if (token_is(at, "operator")) return skip_operator_symbol(at + 1);
        end = token_opens_template(at + 1) ? token_closer(at + 1) + 1 : at + 1;
        if (!token_is(end, "::")) return end;
    }
}

const Token *skip_member_pointer(const Token *at) {
    const Token *last = NULL, *after = skip_name(at, &last);
    return token_is(after, "::") && token_is(after + 1, "*") ? after + 1 : at;
}

const Token *skip_requires_clause(const Token *at) {
    for (const char *joint = "requires"; token_among(at, joint); joint = "&& || and or") {
        const Token *last = NULL;
        if (token_is(++at, "requires")) {
            at = token_is(at + 1, "(") ? token_skip(at + 1) : at + 1;
            if (token_is(at, "{")) at = token_skip(at);
        } else {
            at = token_among(at, "( true false") ? token_skip(at) : skip_name(at, &last);
        }
    }
    return at;
}

const Token *skip_past_semicolon(const Token *at, const Token *end) {
    while (at < end && !token_is(at, ";"))
        at = token_skip(at);
    return at < end ? at + 1 : end;
}

Tokens take_list_element(Tokens *list) {
    Tokens element = {list->begin, tokens_find_outside(*list, ",")};
    list->begin = element.end + (element.end < list->end);
    return element;
}

static NameKind kind_of(Context context, const Token *word) {
    return context.names ? context.names->kind_of(context.names->context, word->text)
                         : NAME_UNKNOWN;
}

static bool take_modifier(const Token **at, unsigned *specifies) {
    for (size_t i = 0; (*at)->kind == TOKEN_WORD && i < countof(modifiers); i++) {
        if (!token_among(*at, modifiers[i].words)) continue;
        bool linkage = token_is(*at, "extern") && (*at)[1].kind == TOKEN_LITERAL;
        *specifies |= modifiers[i].specifies;
        bool is_conditional = token_is(*at, "explicit") && token_is(*at + 1, "(");
        *at = linkage || is_conditional ? token_skip(*at + 1) : *at + 1;
        return true;
    }
    return false;
}

static const Token *take_class(const Token *at, Specifiers *out) {
    out->class_key = at++;
    at = skip_attributes(at + (token_is(at - 1, "enum") && token_among(at, "class struct")));
    at = skip_name(at, &out->class_name);
    const Token *open = at + token_is(at, "final");
    if (token_is(open, ":"))
        while (open->kind && !token_among(open, "{ ; ) }"))
            open += open->partner + 1;
    if (!token_is(open, "{")) return token_is(out->class_key, "enum") ? open : at;
    out->class_body = open;
    return token_skip(open);
}

static bool opens_pointer(const Token *at) {
    return token_is(at, "(") &&
           token_among(skip_member_pointer(at + 1 + token_is(at + 1, "CUDART_CB")), "* & &&");
}

// (*name)[4] or (&name)(int), as opposed to a call's arguments.
static bool opens_nested_declarator(const Token *at) {
    return opens_pointer(at) && token_among(token_skip(at), "( [");
}

// The (max) of `int (max)(int, int)`, which keeps a macro of that name away.
static bool opens_shielded_name(const Token *at) {
    const Token *last = NULL;
    return token_is(at, "(") && skip_name(at + 1, &last) == token_closer(at) && last &&
           token_is(token_skip(at), "(");
}

// Whether what follows the parentheses can follow only a function's parameters.
static bool ends_like_function(const Token *open) {
    const Token *after = token_skip(open);
    return token_among(after, "{ -> : const volatile noexcept throw try requires") ||
           (token_is(after, "=") && token_among(after + 1, "default delete"));
}

// `* p =` or `& f() {`, which no expression goes on with.
static bool declares_indirectly(const Token *at) {
    const Token *last = NULL, *after = token_among(at, "* & &&") ? skip_name(at + 1, &last) : at;
    return last && (token_is(after, "=") ||
                    (token_is(after, "(") && token_among(token_skip(after), "{ const noexcept")));
}

// Whether the name that ends at `after` is part of the type, and not what is being declared.
static bool continues_type(const Specifiers *out, const Token *first, const Token *last,
                           const Token *after, Context context) {
    if (token_is(last, "operator") || token_is(last - 1, "~") || token_is(after, "::"))
        return false;
    // A second word can only follow a macro that a system header defines.
    if (out->has_type)
        return after->kind == TOKEN_WORD && !after->starts_line &&
               skip_attributes(after) == after && !token_among(after, "asm __asm__");
    if (opens_shielded_name(after)) {
        const Token *parameters = token_skip(after);
        return !context.names || out->specifies ||
               (ends_like_function(parameters) && !token_is(token_skip(parameters), "->"));
    }
    if (opens_nested_declarator(after)) {
        // `std::get<0>(*p)[1]` reads a p that exists, and `half (*p)[8]` may declare it again.
        bool is_call = kind_of(context, after + 2) == NAME_VALUE &&
                       token_is(token_skip(after), "[") && !token_is_system_scalar(last);
        return kind_of(context, last) == NAME_UNKNOWN ? !is_call
                                                      : kind_of(context, last) == NAME_TYPE;
    }
    if (token_is(after, "(")) return context.is_parameter;
    // A variable or a function may share the name of a type in some namespace.
    return after->kind == TOKEN_WORD || first != last || out->specifies ||
           kind_of(context, last) != NAME_VALUE || declares_indirectly(after);
}

static const Token *take_templates(const Token *at, Specifiers *out) {
    at += token_is(at, "extern") && token_is(at + 1, "template");
    while (token_is(at, "template")) {
        if (!token_opens_template(at + 1)) {
            out->specifies |= SPECIFIES_INSTANTIATION;
            return at + 1;
        }
        out->specifies |= at[1].partner == 1 ? SPECIFIES_SPECIALIZATION : SPECIFIES_TEMPLATE;
        at = skip_requires_clause(token_closer(at + 1) + 1);
    }
    return at;
}

Specifiers specifiers_parse(Tokens tokens, Context context) {
    Specifiers out = {0};
    const Token *at = take_templates(tokens.begin, &out);
    out.templates = (Tokens){tokens.begin, at};
    while ((at = skip_attributes(at)) < tokens.end) {
        const Token *last = NULL, *after = NULL;
        if (take_modifier(&at, &out.specifies)) continue;
        if (token_is_builtin_type(at)) {
            if (token_is(at++, "auto")) out.specifies |= SPECIFIES_AUTO;
        } else if (token_among(at, "struct class union enum")) {
            at = take_class(at, &out);
            out.type_name = out.class_name;
        } else if (token_among(at, "decltype __decltype typeof __typeof __typeof__") &&
                   token_is(at + 1, "(")) {
            if (token_is(at + 2, "auto")) out.specifies |= SPECIFIES_AUTO;
            at = token_skip(at + 1);
            if (token_is(at, "::")) at = skip_name(at, &last);
        } else if ((after = skip_name(at, &last)) != at &&
                   continues_type(&out, at, last, after, context)) {
            out.type_name = last;
            at = after;
        } else {
            break;
        }
        out.has_type = true;
    }
    out.specifiers = (Tokens){out.templates.end, at < tokens.end ? at : tokens.end};
    return out;
}

static bool is_capitals(Str word) {
    for (size_t i = 0; i < word.len; i++)
        if (islower((unsigned char)word.data[i])) return false;
    return word.len > 1;
}

// `a * b` or `a & b`, where nothing is known of a.
static NameKind kind_of_product(Tokens element, const Token *sign, Context context) {
    const Token *second = sign + 1;
    if (second->kind != TOKEN_WORD)
        return token_among(second, "* & , ) =") ? NAME_TYPE : NAME_VALUE;
    if (token_is_modifier(second)) return NAME_TYPE;
    if (!token_among(second + 1, ", ) = [")) return NAME_VALUE;
    if (is_capitals(sign[-1].text) && is_capitals(second->text)) return NAME_VALUE; // M_PI * M_E
    // A parameter may share its name with a variable.
    bool is_library_type =
        token_is(sign, "*") ? token_is(sign - 1, ">") : token_is(element.begin, "std");
    return kind_of(context, second) != NAME_VALUE || is_library_type ? NAME_TYPE : NAME_VALUE;
}

// NAME_TYPE for a parameter, and NAME_VALUE for an argument.
static NameKind kind_of_element(Tokens element, Context context) {
    if (token_is(element.begin, "...")) return NAME_TYPE;
    Specifiers first = specifiers_parse(element, (Context){.names = context.names});
    const Token *after = first.specifiers.end, *word = first.type_name;
    if (!first.has_type || (token_among(after, "( {") && !opens_nested_declarator(after)) ||
        (after < element.end && !token_among(after, "* & && [ ( = ...") &&
         (after->kind != TOKEN_WORD || token_among(after, not_names))))
        return NAME_VALUE;
    if (!word || first.specifies || first.class_key || after->kind == TOKEN_WORD) return NAME_TYPE;
    if (kind_of(context, word) != NAME_UNKNOWN) return kind_of(context, word);
    if (token_is_system_scalar(word) || token_is(word, "string")) return NAME_TYPE;
    if (str_ends(word->text, "_v")) return NAME_VALUE;
    if (token_among(after, "* & &&")) return kind_of_product(element, after, context);
    return token_is(after - 1, ">") ? NAME_TYPE : NAME_UNKNOWN;
}

// Tells `T name(int)` from `T name(3)`.
static bool holds_parameters(const Token *open, const Specifiers *specifiers,
                             const Declarator *declarator, Context context) {
    bool cannot_be_variable =
        (specifiers->specifies & (SPECIFIES_GLOBAL | SPECIFIES_HOST | SPECIFIES_TEMPLATE |
                                  SPECIFIES_INSTANTIATION | SPECIFIES_TYPEDEF)) ||
        token_is(declarator->name, "operator") ||
        (!declarator->is_indirect &&
         tokens_find_outside(specifiers->specifiers, "void") < specifiers->specifiers.end);
    if (!context.names || cannot_be_variable || open->partner == 1 || ends_like_function(open))
        return true;
    NameKind kind = NAME_UNKNOWN;
    for (Tokens list = token_inside(open); kind == NAME_UNKNOWN && list.begin < list.end;)
        kind = kind_of_element(take_list_element(&list), context);
    return kind == NAME_TYPE;
}

static const Token *function_end(const Token *at, const Token *end, Declarator *out) {
    bool in_initializers = false;
    for (; at < end && !token_is(at, ";") && (in_initializers || !token_is(at, ","));
         at += at->partner + 1) {
        at = skip_requires_clause(at);
        if (at >= end || token_is(at, ";")) break;
        if (!out->body && token_among(at, "{ : try")) out->body = at;
        if (token_is(at, "=") && !out->body) out->initializer = at;
        in_initializers |= token_is(at, ":");
        // In `: a{1} {}` only the last brace, which follows no name, is the body.
        if (!token_is(at, "{") || (in_initializers && !token_among(at - 1, ") } ..."))) continue;
        at = token_skip(at);
        while (token_is(at, "catch") && token_is(at + 1, "(") && token_is(token_skip(at + 1), "{"))
            at = token_skip(token_skip(at + 1));
        break;
    }
    return at;
}

// Passes the * & and ( before the name, and counts the parentheses left open.
static const Token *take_prefix(const Token *at, const Token *end, Declarator *out, int *depth) {
    for (unsigned ignored = 0; (at = skip_attributes(at)) < end;) {
        at = skip_member_pointer(at);
        if (token_is(at, "const")) out->is_const_pointer = true;
        if (take_modifier(&at, &ignored)) continue;
        if (token_among(at, "* & &&")) {
            out->is_indirect = true;
            out->is_const_pointer = false;
        } else if (opens_nested_declarator(at) || opens_shielded_name(at) ||
                   (token_is(at, "(") && (opens_pointer(at) || at->partner == 2) &&
                    token_is(token_skip(at), "="))) {
            ++*depth;
        } else if (!token_is(at, "...")) {
            break;
        }
        at++;
    }
    return at < end ? at : end;
}

// Passes the `const noexcept -> int` that may follow the parameters in a function pointer's type.
static const Token *skip_function_qualifiers(const Token *at, const Token *end) {
    while (at < end && token_among(at, "const volatile & && noexcept throw"))
        at = token_is(at + 1, "(") ? token_skip(at + 1) : at + 1;
    return token_is(at, "->") ? tokens_find_outside((Tokens){at, end}, "= { , ;") : at;
}

// Passes array bounds and, after (*name, the `depth` closing parentheses and any parameters.
static const Token *skip_suffix(const Token *at, const Token *end, int depth) {
    for (bool nested = depth > 0; at < end; at = token_skip(at)) {
        at = skip_attributes(at);
        if (at >= end) break;
        if (depth)
            depth -= token_is(at, ")");
        else if (nested && token_is(at, "(") && token_is(at - 1, ")"))
            return skip_attributes(skip_function_qualifiers(token_skip(at), end));
        else if (!token_is(at, "["))
            break;
    }
    return at;
}

Declarator declarator_parse(Tokens tokens, const Specifiers *specifiers, Context context) {
    Declarator out = {0};
    int depth = 0;
    const Token *at = take_prefix(tokens.begin, tokens.end, &out, &depth);
    out.full_name.begin = at;
    if (at < tokens.end && token_is(at, "[") && (specifiers->specifies & SPECIFIES_AUTO)) {
        out.name = at;
        at = token_skip(at);
    } else if (at < tokens.end) {
        at = skip_name(at, &out.name);
    }
    out.full_name.end = at;
    if (out.name && depth && opens_shielded_name(out.full_name.begin - 1)) at++, depth--;
    if (at < tokens.end) at = skip_attributes(at);
    if (out.name && token_is(at, "(") && !context.is_parameter &&
        (depth || holds_parameters(at, specifiers, &out, context)))
        out.parameters = at;
    at = skip_suffix(at, tokens.end, depth);
    if (out.parameters) {
        at = function_end(at, tokens.end, &out);
    } else if (at < tokens.end && token_among(at, "= ( { : asm __asm__")) {
        if (token_among(at, "= ( {")) out.initializer = at;
        at = tokens_find_outside((Tokens){at, tokens.end}, ", ;");
    }
    out.tokens = (Tokens){tokens.begin, at < tokens.end ? at : tokens.end};
    return out;
}

const Token *declarators_parse(const Specifiers *specifiers, const Token *end, Context context,
                               Declarators *out) {
    for (const Token *at = specifiers->specifiers.end;; at++) {
        vec_push(out, declarator_parse((Tokens){at, end}, specifiers, context));
        at = vec_last(out).tokens.end;
        if (at >= end || !token_is(at, ",") || !vec_last(out).name || vec_last(out).body) return at;
    }
}

Declarators class_members(const Token *body) {
    Declarators members = {0}, found = {0};
    for (Tokens rest = token_inside(body); rest.begin < rest.end; found.len = 0) {
        ClassMember next = class_member_parse(rest);
        rest.begin = next.tokens.end;
        if (!next.specifiers.has_type || (next.specifiers.specifies & SPECIFIES_FRIEND)) continue;
        declarators_parse(&next.specifiers, next.tokens.end, (Context){0}, &found);
        vec_each (member, &found)
            if (member->name && member->name->kind == TOKEN_WORD &&
                !token_is(member->name, "operator"))
                vec_push(&members, *member);
    }
    vec_free(&found);
    return members;
}

ClassMember class_member_parse(Tokens members) {
    const Token *at = members.begin;
    bool label = token_among(at, "public private protected") && token_is(at + 1, ":");
    if (label || at->kind == TOKEN_PRAGMA || token_is(at, ";"))
        return (ClassMember){.tokens = {at, at + 1 + label}};
    Specifiers specifiers = specifiers_parse(members, (Context){0});
    Declarator declarator = declarator_parse((Tokens){specifiers.specifiers.end, members.end},
                                             &specifiers, (Context){0});
    const Token *end = declarator.body ? declarator.tokens.end
                                       : skip_past_semicolon(declarator.tokens.end, members.end);
    return (ClassMember){{at, end},
                         specifiers,
                         declarator,
                         .is_declaration = true,
                         .is_function =
                             declarator.parameters && !(specifiers.specifies & SPECIFIES_TYPEDEF)};
}

bool function_is_virtual(const Specifiers *specifiers, const Declarator *function) {
    Tokens qualifiers = {token_skip(function->parameters),
                         function->body ? function->body : function->tokens.end};
    return (specifiers->specifies & SPECIFIES_VIRTUAL) || tokens_find(qualifiers, "override final");
}
