// The compilers begin each top-level directive on a line of its own. Bodies may hold the user's
// inline assembly, so they are read by statements.
#include "compile/ptx_module.h"

#include "base/alloc.h"
#include "compile/ptx.h"

static void drop(Str *text, size_t count) {
    *text = str_slice(*text, count, text->len);
}

static bool is_operand_byte(char byte) {
    return is_name_byte(byte) || byte == '$' || byte == '%';
}

static bool drop_comment(Str *text) {
    if (text->len < 2 || text->data[0] != '/') return false;
    if (text->data[1] == '/') {
        str_cut(text, '\n');
    } else if (text->data[1] == '*') {
        ptrdiff_t end = str_find(*text, "*/");
        drop(text, end < 0 ? text->len : (size_t)end + 2);
    } else {
        return false;
    }
    return true;
}

Str ptx_take_operand(Str *operands) {
    while (operands->len) {
        if (drop_comment(operands)) continue;
        // What follows a dot, as in %tid.x, names nothing.
        size_t length = 1;
        char first = *operands->data;
        while ((is_operand_byte(first) || first == '.') && length < operands->len &&
               is_operand_byte(operands->data[length]))
            length++;
        Str word = str_slice(*operands, 0, length);
        drop(operands, length);
        if (is_operand_byte(first)) return word;
    }
    return *operands;
}

static size_t word_length(Str text) {
    size_t length = 0;
    while (length < text.len && (is_operand_byte(text.data[length]) || text.data[length] == '.' ||
                                 text.data[length] == ':'))
        length++;
    return length;
}

// In `call (result), callee, (arguments);` the result may be absent.
static Str find_callee(Str operands) {
    operands = str_trim(operands);
    if (str_starts(operands, "(")) str_cut(&operands, ')');
    return ptx_take_operand(&operands);
}

static void read_instruction(PtxStatement *statement) {
    Str rest = statement->text;
    if (*rest.data == '@') ptx_take_operand(&rest);
    rest = str_trim(rest);
    Str opcode = str_slice(rest, 0, word_length(rest));
    statement->operands = str_slice(rest, opcode.len, rest.len);
    if (str_is(str_cut(&opcode, '.'), "call")) statement->callee = find_callee(statement->operands);
}

PtxStatement ptx_take_statement(Str *code) {
    while (code->len) {
        if (isspace((unsigned char)*code->data))
            drop(code, 1);
        else if (!drop_comment(code))
            break;
    }
    if (!code->len) return (PtxStatement){.text = *code};
    Str whole = *code, first = str_slice(whole, 0, word_length(whole));
    bool is_instruction = false;
    if (*whole.data == '{' || *whole.data == '}') {
        drop(code, 1);
    } else if (str_is(first, ".loc")) {
        str_cut(code, '\n');
    } else if (*whole.data != '.' && str_contains(first, ":") && !str_contains(first, "::")) {
        str_cut(code, ':');
    } else {
        is_instruction =
            *whole.data != '.' && !str_starts(str_slice(whole, first.len, SIZE_MAX), " :");
        str_cut(code, is_instruction || *whole.data == '.' ? ';' : ':');
    }
    PtxStatement statement = {.text = str_slice(whole, 0, whole.len - code->len)};
    if (is_instruction) read_instruction(&statement);
    return statement;
}

static void add_symbol(PtxModule *module, PtxSymbol symbol) {
    PtxSymbol *kept = arena_copy(&module->arena, &symbol, sizeof symbol);
    list_push(&module->arena, &module->symbols, kept);
    map_put(&module->by_name, kept->name, kept);
}

static void read_variable(PtxModule *module, Str line) {
    PtxSymbol variable = {.text = line, .contents = line};
    Str head = str_cut(&variable.contents, '=');
    variable.kind = str_contains(head, ".managed")  ? PTX_MANAGED
                    : str_contains(head, ".const ") ? PTX_CONSTANT
                                                    : PTX_GLOBAL;
    variable.bytes = ptx_declared_bytes(head, &variable.name, &variable.element_bytes);
    if (variable.bytes) add_symbol(module, variable);
}

// Moves `rest`, which follows the opening brace, past the closing one.
static Str take_body(Str *rest) {
    const char *start = rest->data;
    Str statement;
    for (int depth = 1; (statement = ptx_take_statement(rest).text).len;) {
        depth += (*statement.data == '{') - (*statement.data == '}');
        if (!depth) break;
    }
    return (Str){start, (size_t)(statement.data - start)};
}

// `line` is its first, and `rest` moves past its last.
static void read_function(PtxModule *module, Str line, Str *rest) {
    bool is_kernel = str_contains(line, ".entry ");
    Str head = str_slice(line, (size_t)str_find(line, is_kernel ? ".entry " : ".func "), line.len);
    str_cut(&head, ' ');
    PtxSymbol function = {
        .kind = is_kernel ? PTX_KERNEL : PTX_FUNCTION, .name = find_callee(head), .text = line};
    bool is_external = str_starts(line, ".extern");
    while (rest->len && !str_is(line, "{")) {
        if (str_ends(line, ";") && !str_starts(line, ".pragma")) {
            function.kind = PTX_UNDEFINED;
            if (is_external) add_symbol(module, function);
            return;
        }
        line = str_trim(str_cut(rest, '\n'));
    }
    function.contents = take_body(rest);
    function.text.len =
        (size_t)(function.contents.data - function.text.data) + function.contents.len + strlen("}");
    add_symbol(module, function);
}

static void note_mentions(PtxModule *module, PtxSymbol *user, Str operands, Str callee) {
    for (Str word; (word = ptx_take_operand(&operands)).len;) {
        PtxSymbol *symbol = *word.data == '%' ? NULL : map_get(&module->by_name, word);
        if (!symbol) {
            user->calls_indirectly |= word.data == callee.data;
            continue;
        }
        list_push(&module->arena, &user->mentions, symbol);
        if (symbol->kind == PTX_FUNCTION && word.data != callee.data)
            symbol->is_address_taken = user->takes_addresses = true;
    }
    module->calls_indirectly |= user->calls_indirectly;
    module->takes_addresses |= user->takes_addresses;
}

void ptx_module_read(PtxModule *module, Str text) {
    module->text = text;
    while (text.len) {
        Str line = str_cut(&text, '\n');
        if (!str_starts(line, ".") || str_starts(line, ".file")) continue;
        if (str_contains(line, ".entry ") || str_contains(line, ".func "))
            read_function(module, line, &text);
        else if (!str_starts(line, ".extern") && str_contains_any(line, ".global .const"))
            read_variable(module, line);
    }
    vec_each (each, &module->symbols) {
        PtxSymbol *symbol = *each;
        Str code = symbol->contents;
        if (ptx_is_variable(symbol)) {
            note_mentions(module, symbol, code, (Str){0});
            continue;
        }
        for (PtxStatement statement; (statement = ptx_take_statement(&code)).text.len;)
            note_mentions(module, symbol, statement.operands, statement.callee);
    }
}

void ptx_module_free(PtxModule *module) {
    map_free(&module->by_name);
    arena_free(&module->arena);
    *module = (PtxModule){0};
}

AddressUse ptx_address_use(const PtxSymbol *symbol) {
    AddressUse use = {0};
    Map seen = {0};
    Vec(const PtxSymbol *) pending = {0};
    vec_push(&pending, symbol);
    while (pending.len) {
        symbol = pending.items[--pending.len];
        if (map_get(&seen, symbol->name)) continue;
        map_put(&seen, symbol->name, symbol);
        use.calls_indirectly |= symbol->calls_indirectly;
        use.takes_addresses |= symbol->takes_addresses;
        vec_each (mention, &symbol->mentions)
            vec_push(&pending, *mention);
    }
    vec_free(&pending);
    map_free(&seen);
    return use;
}
