#include "notebook/failed_edits.h"

#include "notebook/reach.h"
#include "source/cell.h"

typedef struct {
    unsigned age; // of the newest cell at the time
    char *name, *cell_name;
} FailedEdit;

static void failed_edit_free(FailedEdit *edit) {
    if (!edit) return;
    free(edit->name);
    free(edit->cell_name);
    free(edit);
}

void failed_edits_record(Notebook *notebook, Span code) {
    Arena arena = {0};
    Strs names = {0};
    cell_device_function_names(code, &arena, &names);
    vec_each (name, &names) {
        if (!notebook_find(notebook, SIDE_DEVICE, *name)) continue;
        FailedEdit *old = map_get(&notebook->failed_edits, *name), *new = alloc_zeroed(sizeof *new);
        *new = (FailedEdit){notebook->next_age, str_copy(*name), alloc_string(code.source->name)};
        map_put(&notebook->failed_edits, str_from(new->name), new);
        failed_edit_free(old);
    }
    vec_free(&names);
    arena_free(&arena);
}

// Whether no function of that name has been defined since.
static bool is_unmended(const Notebook *notebook, const FailedEdit *edit) {
    const Items *items = edit ? notebook_find(notebook, SIDE_DEVICE, str_from(edit->name)) : NULL;
    return items && vec_last(items)->age <= edit->age;
}

static bool any_is_unmended(const Notebook *notebook) {
    for (size_t i = 0; i < notebook->failed_edits.cap; i++)
        if (is_unmended(notebook, notebook->failed_edits.slots[i].value)) return true;
    return false;
}

void failed_edits_note(const Notebook *notebook, const Items *statements, Buf *notes) {
    if (!any_is_unmended(notebook)) return;
    Reach reach = {.notebook = notebook, .side = SIDE_DEVICE, .form = FORM_WHOLE};
    vec_each (statement, statements)
        reach_add_item(&reach, *statement);
    reach_close(&reach);
    vec_each (each, &reach.items) {
        const Item *item = *each;
        const FailedEdit *edit = map_get(&notebook->failed_edits, item->name);
        if (item->declarator.body && item_has_device_code(item) && is_unmended(notebook, edit))
            buf_printf(notes, "note: this runs the older %s '%s' of %s, as its edit in %s failed\n",
                       item_is_kernel(item) ? "kernel" : "device function", edit->name,
                       item->tokens.begin->source->name, edit->cell_name);
    }
    reach_free(&reach);
}

void failed_edits_free(Notebook *notebook) {
    for (size_t i = 0; i < notebook->failed_edits.cap; i++)
        failed_edit_free(notebook->failed_edits.slots[i].value);
    map_free(&notebook->failed_edits);
}
