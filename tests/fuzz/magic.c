// The input is a cell, whose magic lines are dispatched to a table of magics that only look at what
// they were given.
#include "fuzz.h"

#include "magics/magic.h"
#include "magics/state.h"
#include "source/cell.h"

#include <assert.h>

static void check_span(Span span) {
    assert(span.start <= span.end && span.end <= span.source->text.len);
}

static bool look(MagicCall *call) {
    check_span(call->rest);
    if (call->is_cell) check_span(call->body);
    vec_each (given, &call->options) {
        assert(given->value.data[given->value.len] == '\0');
        if (!given->option->value) continue;
        check_span(given->span);
        assert(str_equal(span_text(given->span), given->value));
    }
    magic_option(call, "-n");
    return magic_words(call, span_text(call->rest)) != NULL;
}

static const MagicOption options[] = {
    {"-n --runs", "RUNS", ""}, {"--setup", "STMT", ""}, {"-t --cold", NULL, ""}, {0}};

const Magic *const magic_table[] = {
    &(Magic){"time timeit", MAGIC_LINE | MAGIC_CELL, "STATEMENT", "", options, look},
    &(Magic){"file", MAGIC_CELL, NULL, "", options, look},
    &(Magic){"run", MAGIC_LINE, NULL, "", NULL, look},
    &(Magic){"!", MAGIC_LINE, NULL, "", NULL, look},
    NULL,
};

static void page(Frontend *frontend, Str text) {
    (void)frontend;
    assert(text.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Source *source = source_new("In[1]", (Str){(const char *)data, size});
    Span rest = span_whole(source);
    for (Part part; (part = cell_next_part(&rest)).kind != PART_END;) {
        if (part.kind == PART_CODE) continue;
        Failure failure = {0};
        Execution execution = {.frontend = &(Frontend){.page = page}, .failure = &failure};
        bool ok = magic_dispatch(&(MagicState){0}, &execution, part.span, &rest);
        assert(ok == !failure.kind);
        failure_clear(&failure);
    }
    source_release(source);
    return 0;
}
