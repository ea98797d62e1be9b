// Stretches of code go to the engine, and magic lines to their magic (magic.c).
#include "magics/script.h"

#include "magics/magic.h"
#include "source/cell.h"

bool script_run(MagicState *state, Execution *execution, Span text, const char *const *arguments) {
    bool ok = true;
    for (Part part; ok && (part = cell_next_part(&text)).kind != PART_END;) {
        if (execution->frontend->interrupted) return failure_interrupted(execution->failure);
        if (part.kind == PART_CODE)
            ok = engine_run(state->engine, execution,
                            &(Job){.code = part.span, .arguments = arguments}, NULL);
        else
            ok = magic_dispatch(state, execution, part.span, &text);
    }
    return ok;
}
