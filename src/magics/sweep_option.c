// A value is any C++ text, such as a type, and reaches the compiler as written. It is also read as
// a number here, where it is plainly one, to place it on an axis and to match it in a saved file.
#include "magics/sweep_option.h"

#include <ctype.h>
#include <math.h>

enum { MAX_POINTS = 1000, MAX_NESTING = 8 };

static bool is_identifier(Str name) {
    for (size_t i = 0; i < name.len; i++)
        if (!is_name_byte(name.data[i])) return false;
    return name.len && !isdigit((unsigned char)name.data[0]);
}

// Up to the first comma outside brackets. `<<` is a shift, and a lone `<` opens a template.
static size_t value_length(Str list) {
    int brackets = 0, angles = 0;
    for (size_t i = 0; i < list.len; i++) {
        char byte = list.data[i];
        if (byte == ',' && brackets <= 0 && angles <= 0) return i;
        brackets += (byte == '(' || byte == '[' || byte == '{') -
                    (byte == ')' || byte == ']' || byte == '}');
        if (byte == '<' && i + 1 < list.len && list.data[i + 1] == '<')
            i++;
        else if (brackets == 0)
            angles += (byte == '<') - (byte == '>' && angles > 0);
    }
    return list.len;
}

static bool is_range(Str value) {
    return str_contains(value, "..") && !str_contains_any(value, "... \"");
}

static bool parse_dimension(MagicCall *call, Str given, Sweep *sweep) {
    Str list = given, name = str_trim(str_cut(&list, '='));
    if (str_contains(given, "=") && str_contains(name, ","))
        return magic_usage_error(call,
                                 "--sweep takes one name, and cannot vary %.*s together; "
                                 "sweep a type that holds both",
                                 STR_ARG(name));
    if (str_contains(given, "=") && str_contains(name, "::"))
        return magic_usage_error(
            call, "--sweep can replace a global constant or a macro, but not %.*s", STR_ARG(name));
    if (!is_identifier(name) || !str_contains(given, "="))
        return magic_usage_error(call, "--sweep takes NAME=a,b,c, not '%s'", given.data);
    vec_each (known, &sweep->dimensions)
        if (str_is(name, known->name))
            return magic_usage_error(call, "%s is swept twice", known->name);

    vec_push(&sweep->dimensions, (Dimension){.name = arena_str(call->arena, name).data});
    for (;;) {
        size_t length = value_length(list);
        Str value = str_trim(str_slice(list, 0, length));
        if (!value.len)
            return magic_usage_error(
                call, "--sweep %s has an empty value; a list with spaces needs quotes", given.data);
        if (is_range(value))
            return magic_usage_error(call,
                                     "--sweep takes a list such as %.*s=1,2,4, not the range %.*s",
                                     STR_ARG(name), STR_ARG(value));
        vec_push(&vec_last(&sweep->dimensions).texts, arena_str(call->arena, value).data);
        if (length == list.len) break;
        list = str_slice(list, length + 1, list.len);
    }
    return sweep_size(sweep) <= MAX_POINTS ||
           magic_usage_error(call, "a sweep can have at most %d points", MAX_POINTS);
}

bool sweep_option_parse(MagicCall *call, Sweep *sweep) {
    vec_each (given, &call->options)
        if (strcmp(given->option->name, "--sweep") == 0 &&
            !parse_dimension(call, given->value, sweep))
            return false;
    return true;
}

void sweep_option_free(Sweep *sweep) {
    vec_each (dimension, &sweep->dimensions)
        vec_free(&dimension->texts);
    vec_free(&sweep->dimensions);
}

static double read_shift(const char **text, int depth);

static double read_operand(const char **text, int depth) {
    double value = NAN;
    *text += strspn(*text, " ");
    if (**text == '(' && depth < MAX_NESTING) {
        ++*text;
        value = read_shift(text, depth + 1);
        if (**text != ')') return NAN;
        ++*text;
    } else if (isdigit((unsigned char)(*text)[**text == '-' || **text == '.'])) {
        char *end = NULL;
        value = strtod(*text, &end);
        *text = end + strspn(end, "uUlLfF");
    }
    *text += strspn(*text, " ");
    return value;
}

static double read_product(const char **text, int depth) {
    double value = read_operand(text, depth);
    while (**text == '*') {
        ++*text;
        value *= read_operand(text, depth);
    }
    return value;
}

static double read_shift(const char **text, int depth) {
    double value = read_product(text, depth);
    while (strncmp(*text, "<<", 2) == 0) {
        *text += 2;
        value *= exp2(read_product(text, depth));
    }
    return value;
}

// For literals, their products and shifts; else NaN.
static double plain_number(const char *text) {
    double value = read_shift(&text, 0);
    return *text || !isfinite(value) ? NAN : value;
}

void sweep_option_point(const Sweep *sweep, size_t point, JobConstant *constants, Result *result) {
    for (size_t i = 0; i < sweep->dimensions.len; i++) {
        const char *name = sweep->dimensions.items[i].name, *text = sweep_text(sweep, point, i);
        constants[i] = (JobConstant){str_from(name), str_from(text)};
        result_add_parameter(result, (Parameter){name, text, plain_number(text), false});
    }
}
