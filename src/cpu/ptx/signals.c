// Marks the reads by which a thread hears from others. PTX does not tell a flag from data, but what
// becomes of the value does:
//
//     while (*flag == 0) {}     a volatile read that decides a branch
//     sum += tile[i];           a volatile read of data
//     old = *p;                 a plain read, but only a guess that atomicCAS(p, old, ...) checks
#include "cpu/ptx/decoder.h"

static bool is_read(const Instr *instr) {
    return (instr->op == OP_LD || instr->op == OP_ATOM) && instr->outputs;
}

// A value that leaves for a call or for the stack is out of sight, and may decide something there.
static uint8_t use_of_input(const Function *function, const Instr *instr, int index) {
    if (instr->op == OP_ATOM && instr->mode == MODE_CAS && index == 1) return ORDER_GUESSES;
    bool escapes = instr->space == SPACE_LOCAL || instr->space == SPACE_ARGUMENT ||
                   (instr->space == SPACE_GENERIC && function->program->debug);
    bool decides = instr->op == OP_BRX || (instr->op == OP_ST && index && escapes);
    return decides ? ORDER_DECIDES : 0;
}

static uint8_t use_of_outputs(const Instr *instr, const uint8_t *uses) {
    uint8_t use = 0;
    for (int i = 0; i < instr->outputs; i++)
        use |= uses[ref_number(instr->args[i])];
    return use;
}

static bool add_use(uint8_t *uses, Ref ref, uint8_t use) {
    uint32_t number = ref_number(ref);
    if (!number || (uses[number] & use) == use) return false;
    uses[number] |= use;
    return true;
}

// Passes the uses of results back to what they were computed from. Returns whether any was new. A
// guess is only ever copied or reinterpreted.
static bool spread_uses(const Function *function, uint8_t *uses) {
    bool changed = false;
    for (size_t at = function->code.len; at-- > 0;) {
        const Instr *instr = &function->code.items[at];
        uint8_t passed = is_read(instr) ? 0 : use_of_outputs(instr, uses);
        if (instr->op < OP_MOV || instr->op > OP_UNPACK) passed &= ~ORDER_GUESSES;
        if (instr->flags & FLAG_GUARDED) changed |= add_use(uses, instr->guard, ORDER_DECIDES);
        for (int i = 0; i < instr->inputs; i++)
            changed |= add_use(uses, instr->args[instr->outputs + i],
                               passed | use_of_input(function, instr, i));
    }
    return changed;
}

void signals_mark(Function *function, const uint32_t *reads, uint32_t register_count) {
    bool has_signals = false;
    vec_each (instr, &function->code) {
        // An atomic whose result nobody reads can't be what a loop waits on.
        if (is_read(instr) && instr_is_strong(instr) &&
            (instr->op == OP_LD || reads[ref_number(instr->args[0])]))
            instr->flags |= FLAG_POLLS;
        function->polls |= (instr->flags & FLAG_POLLS) != 0;
        has_signals |= function->polls || (instr->op == OP_ATOM && instr->mode == MODE_CAS);
    }
    if (!has_signals) return;
    uint8_t *uses = alloc_zeroed(register_count);
    while (spread_uses(function, uses)) {
    }
    vec_each (instr, &function->code) {
        uint8_t possible = instr->flags & FLAG_POLLS ? ORDER_DECIDES : 0;
        if (instr->op == OP_LD) possible |= ORDER_GUESSES;
        if (is_read(instr)) instr->order |= use_of_outputs(instr, uses) & possible;
    }
    free(uses);
}
