#include "cpu/exec/span.h"

void spans_begin(Spans *spans, Warp *warp, const Instr *instr, uint32_t lanes) {
    spans->warp = warp;
    spans->instr = instr;
    spans->rest = lanes;
    spans->size = type_bits(instr->type) / 8 * (instr->op == OP_ATOM ? 1 : instr->vector);
    warp_read(warp, instr_input(instr, 0), spans->addresses);
}

bool spans_next(Spans *spans, Span *span) {
    const Instr *instr = spans->instr;
    const uint64_t *addresses = spans->addresses;
    while (spans->rest && spans->size) {
        unsigned first = (unsigned)__builtin_ctz(spans->rest), end = first + 1;
        unsigned limit = first + (unsigned)__builtin_ctzll(~(uint64_t)(spans->rest >> first));
        uint32_t step = end < limit && addresses[end] == addresses[first] ? 0 : spans->size;
        while (end < limit && addresses[end] - addresses[end - 1] == step)
            end++;
        *span = (Span){.address =
                           access_address(spans->warp, instr_input(instr, 0), instr->offset, first),
                       .size = (end - first - 1) * step + spans->size,
                       .lanes = spans->rest & (uint32_t)((1ULL << end) - 1),
                       .step = step};
        spans->rest &= ~span->lanes;
        Space space = access_split(instr->space, &span->address);
        span->region =
            access_find_region(spans->warp, instr, space, span->address, instr->op != OP_LD);
        if (region_holds(span->region, span->address, span->size)) return true;
    }
    return false;
}
