// A cell is cut into stretches of code, which go to the engine, and magic lines (magic.c).
#include "magics/session_state.h"

#include "magics/magic.h"
#include "source/cell.h"

#include <stdio.h>

enum { INDENT = 4 };

Session *session_new(void) {
    Session *session = alloc_zeroed(sizeof *session);
    *session = (Session){.engine = engine_new(), .results = results_new()};
    return session;
}

void session_warm_up(Session *session) {
    engine_warm_up(session->engine);
}

void session_prepare(Session *session) {
    engine_prepare(session->engine);
}

void session_free(Session *session) {
    if (!session) return;
    engine_free(session->engine);
    results_free(session->results);
    outline_free(&session->reference.outline);
    free(session->groups_folder);
    free(session);
}

bool session_run_text(Session *session, Execution *execution, Span text,
                      const char *const *arguments) {
    bool ok = true;
    for (Part part; ok && (part = cell_next_part(&text)).kind != PART_END;) {
        if (execution->frontend->interrupted) return failure_interrupted(execution->failure);
        if (part.kind == PART_CODE)
            ok = engine_run(session->engine, execution,
                            &(Job){.code = part.span, .arguments = arguments}, NULL);
        else
            ok = magic_dispatch(session, execution, part.span, &text);
    }
    return ok;
}

bool session_execute(Session *session, const CellRequest *request, Frontend *frontend,
                     Failure *failure) {
    if (request->code.len > SOURCE_LIMIT)
        return failure_set(failure, "UsageError", "this cell has %zu bytes; the limit is 16 MiB",
                           request->code.len);
    if (session_answer_question(session, request->code, frontend, failure)) return !failure->name;
    char name[32];
    snprintf(name, sizeof name, "In[%d]", request->count);
    Source *source = source_new(name, request->code);
    Execution execution = {.frontend = frontend, .failure = failure, .cell_id = request->cell_id};
    bool ok = session_run_text(session, &execution, span_whole(source), NULL);
    source_release(source);
    if (str_ends(buf_str(&failure->message), "\n"))
        buf_truncate(&failure->message, failure->message.len - 1);
    return ok;
}

Completeness session_is_complete(Str code, size_t *indent) {
    Source *source = source_new("", str_slice(code, 0, SOURCE_LIMIT));
    Span rest = span_whole(source);
    CellEnding ending = {0};
    for (Part part; !ending.invalid && (part = cell_next_part(&rest)).kind != PART_END;) {
        ending = part.kind == PART_CODE
                     ? cell_ending(part.span)
                     : (CellEnding){.unfinished = str_ends(span_text(part.span), "\\")};
        if (part.kind != PART_CELL_MAGIC) continue;
        // As in IPython, a blank line ends a cell magic.
        ending.unfinished = str_trim(source_line(source, source->line_count)).len > 0;
        break;
    }
    source_release(source);
    *indent = ending.open_brackets * INDENT;
    return ending.invalid ? CODE_INVALID : ending.unfinished ? CODE_INCOMPLETE : CODE_COMPLETE;
}
