// A grid is often larger than its work, and `if (i < n)` sends the spare threads home. To find
// whole blocks of those without running them, the kernel is followed from its start with a range of
// values in each register. The blocks are idle if every way leads to the exit through arithmetic
// alone. What isn't understood has the widest range, so doubt only ever makes blocks run.
#include "cpu/exec/idle.h"

#include "cpu/exec/ops.h"

enum { FEWEST_BLOCKS = 32, MOST_STEPS = 200 };

typedef __int128 Integer;

// A register holds the low bits of one of these integers. A predicate is 0 or 1.
typedef struct {
    Integer low, high;
} Range;

static const Range anything = {0, UINT64_MAX};

typedef struct {
    const Function *kernel;
    Range threads[3], blocks[3];
    unsigned steps;
    struct {
        Ref ref;
        Range range;
    } writes[MOST_STEPS + MAX_OPERANDS]; // along the way that is being followed
    unsigned write_count;
} Walk;

static Range exactly(Integer value) {
    return (Range){value, value};
}

// The values that the bits stand for in `type`: all of them, if the range wraps around.
static Range as_type(Range range, Type type) {
    Integer count = (Integer)1 << type_bits(type), least = type_is_signed(type) ? -count / 2 : 0;
    Integer low = ((range.low - least) & (count - 1)) + least;
    Integer width = range.high - range.low, most = least + count - 1;
    return width <= most - low ? (Range){low, low + width} : (Range){least, most};
}

static Range range_of(const Walk *walk, Ref ref, Type type) {
    if ((ref & REF_SHAPE) != type_shape(type)) return as_type(anything, type);
    if (ref & REF_CONSTANT) {
        const Warp constants = {.banks[REF_CONSTANT] = walk->kernel->constants};
        return as_type(exactly(warp_value(&constants, ref, 0)), type);
    }
    for (unsigned i = walk->write_count; i-- > 0;)
        if (walk->writes[i].ref == ref) return as_type(walk->writes[i].range, type);
    return as_type(anything, type);
}

static Range sum(Range a, Range b) {
    return (Range){a.low + b.low, a.high + b.high};
}

static Range product(Range a, Range b) {
    a = as_type(a, TYPE_S64); // the low bits stay the same, and the product fits
    b = as_type(b, TYPE_S64);
    Integer corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    Range range = exactly(corners[0]);
    for (size_t i = 1; i < countof(corners); i++) {
        if (corners[i] < range.low) range.low = corners[i];
        if (corners[i] > range.high) range.high = corners[i];
    }
    return as_type(range, TYPE_S64);
}

static Range comparison(Mode wanted, Range a, Range b) {
    unsigned possible = (a.low < b.high ? MODE_LT : 0) | (a.high > b.low ? MODE_GT : 0) |
                        (a.low <= b.high && b.low <= a.high ? MODE_EQ : 0);
    return (Range){!(possible & ~wanted), (possible & wanted) != 0};
}

static Range shift(const Instr *instr, Range a, Range count) {
    if (count.low != count.high || count.low >= type_bits(instr->type)) return anything;
    if (instr->op == OP_SHL) return product(a, exactly((Integer)1 << count.low));
    return (Range){a.low >> count.low, a.high >> count.low};
}

static Range logic(Op op, Range a, Range b) {
    switch (op) {
    case OP_MOV: return a;
    case OP_NOT: return (Range){!a.high, !a.low};
    case OP_AND: return (Range){a.low && b.low, a.high && b.high};
    case OP_OR: return (Range){a.low || b.low, a.high || b.high};
    default: return anything;
    }
}

static bool is_word(Type type) {
    return (TYPES_32 | TYPES_64) >> type & 1;
}

static Range arithmetic(const Walk *walk, const Instr *instr, Range a, Range b) {
    Type type = instr->type;
    switch (instr->op) {
    case OP_MOV: return a;
    case OP_CVT:
        return is_word(instr->from) ? range_of(walk, instr->args[1], instr->from) : anything;
    case OP_ADD: return sum(a, b);
    case OP_SUB: return sum(a, (Range){-b.high, -b.low});
    case OP_MUL: return instr->mode == MODE_HI ? anything : product(a, b);
    case OP_MAD:
        if (instr->mode == MODE_HI) return anything;
        return sum(product(a, b),
                   range_of(walk, instr->args[3], instr->mode == MODE_WIDE ? TYPE_S64 : type));
    case OP_DIV:
        return b.low == b.high && b.low > 0 ? (Range){a.low / b.low, a.high / b.low} : anything;
    case OP_SHL:
    case OP_SHR: return shift(instr, a, range_of(walk, instr->args[2], TYPE_U32));
    case OP_SETP: return instr->second_mode ? anything : comparison(instr->mode, a, b);
    default: return anything;
    }
}

static Range result_of(const Walk *walk, const Instr *instr) {
    if (instr->outputs != 1 || (instr->flags & (MODIFIER_FLAGS | FLAG_GUARDED))) return anything;
    if (instr->op == OP_SPECIAL) {
        Special special = instr->special;
        if (special_is_axis_of(special, SPECIAL_TID)) return walk->threads[special - SPECIAL_TID];
        if (special_is_axis_of(special, SPECIAL_CTAID))
            return walk->blocks[special - SPECIAL_CTAID];
        return anything;
    }
    Type type = instr->type;
    Type result = instr->op == OP_SETP ? TYPE_PRED : instr->mode == MODE_WIDE ? TYPE_S64 : type;
    if ((type != TYPE_PRED && !is_word(type)) || (instr->args[0] & REF_SHAPE) != type_shape(result))
        return anything;
    Range a = range_of(walk, instr->args[1], type), b = range_of(walk, instr->args[2], type);
    return type == TYPE_PRED ? logic(instr->op, a, b) : arithmetic(walk, instr, a, b);
}

// An instruction that isn't supported is a step, which faults.
static bool only_computes(const Instr *instr) {
    return instr->op == OP_SPECIAL || (instr_is_pure(instr) && instr->dispatch != DISPATCH_STEP);
}

static Range guard_of(const Walk *walk, const Instr *instr) {
    if (!(instr->flags & FLAG_GUARDED)) return exactly(1);
    Range holds = range_of(walk, instr->guard, TYPE_PRED);
    return instr->flags & FLAG_GUARD_NEGATED ? logic(OP_NOT, holds, holds) : holds;
}

static void note_results(Walk *walk, const Instr *instr) {
    Range result = result_of(walk, instr);
    for (int i = 0; i < instr->outputs; i++) {
        walk->writes[walk->write_count].ref = instr->args[i];
        walk->writes[walk->write_count++].range = result;
    }
}

static bool only_exits(Walk *walk, const Instr *instr) {
    for (; walk->steps++ < MOST_STEPS && walk->write_count < MOST_STEPS; instr++) {
        Range runs = guard_of(walk, instr);
        if (!runs.high) continue;
        if (only_computes(instr)) {
            note_results(walk, instr);
            continue;
        }
        if (instr->op == OP_BRA && !instr->edge.loop_rank) {
            unsigned write_count = walk->write_count;
            if (!only_exits(walk, walk->kernel->code.items + instr->edge.target)) return false;
            walk->write_count = write_count;
        } else if (instr->op != OP_EXIT) {
            return false;
        }
        if (runs.low) return true;
    }
    return false;
}

// Whether the blocks are idle whose index along `axis` is at least `first`.
static bool are_idle(const Run *run, int axis, uint32_t first) {
    Walk walk;
    walk.kernel = run->entry->function;
    walk.steps = walk.write_count = 0;
    for (int i = 0; i < 3; i++) {
        walk.threads[i] = (Range){0, run->launch->block[i] - 1};
        walk.blocks[i] = (Range){i == axis ? first : 0, run->grid[i] - 1};
    }
    return only_exits(&walk, walk.kernel->code.items);
}

void idle_trim_grid(Run *run) {
    if (run->blocks < FEWEST_BLOCKS) return;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t kept = 1, idle = run->grid[axis] - 1;
        if (!idle || !are_idle(run, axis, idle)) continue;
        while (kept < idle) {
            uint32_t middle = kept + (idle - kept) / 2;
            if (are_idle(run, axis, middle)) {
                idle = middle;
            } else {
                kept = middle + 1;
            }
        }
        run->blocks = run->blocks / run->grid[axis] * idle;
        run->grid[axis] = idle;
    }
}
