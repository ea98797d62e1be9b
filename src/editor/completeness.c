// Whether a console should run the text now, or ask for another line.
#include "editor/editor.h"

#include "source/cell.h"

enum { INDENT = 4 };

Completeness editor_completeness(Str code, size_t *indent) {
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
