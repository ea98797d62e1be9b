// The PTX names a cell by its label, which the engine knows. Any other name is a path, as for a
// header that only the compiler read.
#include "magics/counted_source.h"

#include "base/file.h"
#include "base/map.h"
#include "render/counter_lines.h"

typedef struct {
    Engine *engine;
    Map by_name; // the user's name to the Source, whose reference it holds
} Sources;

static const Source *find_source(Sources *sources, Str file) {
    Source *source = engine_find_source(sources->engine, file);
    const Source *known = map_get(&sources->by_name, source ? str_from(source->name) : file);
    if (known) return known;
    if (source)
        source_retain(source);
    else if (file_is_regular(file.data)) // a #line directive can name anything, such as a pipe
        source = source_read(file.data);
    if (source) map_put(&sources->by_name, str_from(source->name), source);
    return source;
}

static Str read_line(void *by_name, Str file, size_t number) {
    const Source *source = map_get(by_name, file);
    return source ? source_line(source, number) : str_from("");
}

void counted_source_show(Engine *engine, Frontend *frontend, json_t *kernels) {
    Sources sources = {.engine = engine};
    size_t kernel_index, line_index;
    json_t *kernel, *line;
    json_array_foreach (kernels, kernel_index, kernel) {
        json_array_foreach (json_object_get(kernel, "lines"), line_index, line) {
            const Source *source = find_source(&sources, json_get_str(line, "file"));
            if (source) json_object_set_new(line, "file", json_text(str_from(source->name)));
        }
    }
    Page page = {0};
    counter_lines_add(&page, kernels, (LineReader){read_line, &sources.by_name});
    if (page.text.len) page_show(&page, frontend, DISPLAY_NEW, NULL);
    for (size_t i = 0; i < sources.by_name.cap; i++)
        source_release(sources.by_name.slots[i].value);
    map_free(&sources.by_name);
}
