// The outline of the PTX that NVRTC or nvcc wrote: its variables and functions, and which of them
// name which.
#pragma once

#include "base/arena.h"
#include "base/map.h"

typedef enum {
    PTX_KERNEL,
    PTX_FUNCTION,
    PTX_UNDEFINED, // a function that is only declared
    PTX_GLOBAL,
    PTX_MANAGED,
    PTX_CONSTANT,
} PtxKind;

typedef struct PtxSymbol {
    PtxKind kind;
    Str name;
    Str text;     // all of its definition
    Str contents; // a function's statements, or a variable's initial elements, without the braces
    size_t bytes, element_bytes; // of a variable
    bool calls_indirectly;       // through a pointer or a vtable
    bool takes_addresses;        // of functions
    bool is_address_taken;       // of a function
    uint64_t number;             // stands for that address in all modules; the caller sets it
    List(struct PtxSymbol *) mentions;
} PtxSymbol;

// Points into the text. Empty when zeroed.
typedef struct {
    Str text;
    List(PtxSymbol *) symbols; // in the order of the text
    Map by_name;
    bool calls_indirectly, takes_addresses; // whether any symbol does
    Arena arena;
} PtxModule;

void ptx_module_read(PtxModule *module, Str text);
void ptx_module_free(PtxModule *module);

static inline bool ptx_is_variable(const PtxSymbol *symbol) {
    return symbol->kind >= PTX_GLOBAL;
}

// What a symbol does with the addresses of functions, by itself or through all that it names.
typedef struct {
    bool calls_indirectly, takes_addresses;
} AddressUse;

AddressUse ptx_address_use(const PtxSymbol *symbol);

// An instruction, a directive, a label or a brace.
typedef struct {
    Str text;
    Str operands; // of an instruction; else empty
    Str callee;   // of a call: a function or a register; else empty
} PtxStatement;

// These take the next one off the text. It is empty when there is none.
PtxStatement ptx_take_statement(Str *code);
// A register, a symbol or a number.
Str ptx_take_operand(Str *operands);
