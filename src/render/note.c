#include "render/note.h"

#include "render/page.h"

void note_show(Frontend *frontend, const char *format, ...) {
    Buf note = {0};
    va_list args;
    va_start(args, format);
    buf_puts(&note, "note: ");
    buf_vprintf(&note, format, args);
    va_end(args);
    notes_show(frontend, &note);
}

void notes_show(Frontend *frontend, Buf *notes) {
    Page page = {0};
    for (Str rest = buf_str(notes); rest.len;)
        page_aside(&page, str_cut(&rest, '\n'));
    if (notes->len) page_show(&page, frontend, DISPLAY_NOTE, NULL);
    buf_free(notes);
}
