#include "compile/labels.h"

#include "base/alloc.h"
#include "protocol/spelling.h"

#include <stdio.h>

typedef struct {
    Str label;
    Source *source;
} Labelled;

static Str assign(Labels *labels, Str label, Source *source) {
    Labelled *entry = map_get(&labels->sources, label);
    if (!entry) {
        entry = arena_alloc(&labels->arena, sizeof *entry);
        entry->label = arena_str(&labels->arena, label);
        map_put(&labels->sources, entry->label, entry);
    }
    source_retain(source);
    source_release(entry->source);
    entry->source = source;
    return entry->label;
}

Str labels_assign(Labels *labels, uint64_t id, Source *source) {
    char label[LABEL_LENGTH + 1];
    snprintf(label, sizeof label, LABEL_START "%012lx]", id & 0xffffffffffff);
    return assign(labels, str_from(label), source);
}

Str labels_assign_file(Labels *labels, Source *file) {
    for (const char *c = file->name; *c; c++)
        if (*c < ' ' || *c > '~' || strchr("\"\\():", *c))
            return labels_assign(labels, str_hash(str_from(file->name), 0), file);
    return assign(labels, str_from(file->name), file);
}

// Debug information puts the compiler's folder, such as /tmp/cudacell-a1B2c3/7/, before a relative
// name. For code from the cache, that folder was another run's.
static Str without_build_folder(Str name) {
    char *text = str_copy(name);
    int end = 0;
    for (const char *slash = text; !end && (slash = strchr(slash, '/')); slash++)
        if (sscanf(slash, "/cudacell-%*6[a-zA-Z0-9]/%*[0-9]/%n", &end) == 0 && end)
            name = str_slice(name, (size_t)(slash - text) + (size_t)end, name.len);
    free(text);
    return name;
}

Source *labels_find(const Labels *labels, Str name) {
    ptrdiff_t start = str_find(name, LABEL_START);
    const Labelled *entry =
        map_get(&labels->sources, start < 0 ? name : str_slice(name, (size_t)start, name.len));
    if (!entry) entry = map_get(&labels->sources, without_build_folder(name));
    return entry ? entry->source : NULL;
}

void labels_resolve(const Labels *labels, Str text, Buf *out) {
    for (ptrdiff_t at; (at = str_find(text, LABEL_START)) >= 0;) {
        const Source *source =
            labels_find(labels, str_slice(text, (size_t)at, (size_t)at + LABEL_LENGTH));
        buf_add(out, str_slice(text, 0, (size_t)at));
        buf_puts(out, source ? source->name : LABEL_START);
        text =
            str_slice(text, (size_t)at + (source ? LABEL_LENGTH : strlen(LABEL_START)), text.len);
    }
    buf_add(out, text);
}

void labels_translate(const Labels *labels, Str text, Buf *out) {
    Buf resolved = {0};
    labels_resolve(labels, text, &resolved);
    hide_generated_names(out, buf_str(&resolved));
    buf_free(&resolved);
}

void labels_free(Labels *labels) {
    for (size_t i = 0; i < labels->sources.cap; i++)
        if (labels->sources.slots[i].value)
            source_release(((Labelled *)labels->sources.slots[i].value)->source);
    map_free(&labels->sources);
    arena_free(&labels->arena);
}
