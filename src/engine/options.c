// The notebook's flags, as %options sets them and an edit takes them away.
#include "engine/engine_state.h"
#include "engine/targets.h"

#include "compile/probe.h"
#include "render/note.h"

const Options *engine_options(const Engine *engine) {
    return &engine->options;
}

// Unless `keep`, they are only tried.
static bool force_macros(Notebook *notebook, const BuildSettings *settings, Str macros, bool keep,
                         Failure *failure) {
    bool ok = !macros.len || notebook_add_text(notebook, &settings->queries, CELL_FORCED,
                                               "%options", macros, failure);
    notebook_settle(notebook, &settings->queries,
                    keep ? notebook->cells.len - notebook->settled : 0);
    return ok;
}

static void note_macros_not_in(LibraryIndex *libraries, Str listing, Str other) {
    while (listing.len) {
        Str line = str_cut(&listing, '\n');
        if (!str_starts(line, "#define ")) continue;
        Str definition = str_slice(line, strlen("#define "), line.len),
            name = {definition.data, strcspn(definition.data, " (\n")};
        // Code that is optimised must fit code that is not.
        if (!str_among(name, "__OPTIMIZE__ __NO_INLINE__") &&
            !str_equal(macro_listing_find(other, name), definition))
            library_index_note_setting(libraries, name);
    }
}

// A flag such as -march=native defines macros, by which Eigen aligns and allocates.
static void note_changed_macros(Engine *engine, const Options *next, Frontend *frontend) {
    Compiler *compiler = &engine->compiler;
    if (!compiler->libraries.libraries.used || options_hash(next) == options_hash(&engine->options))
        return;
    // The next cell meets any failure again, and can show it.
    Failure ignored = {0};
    Probe probe = {compiler, &engine->options, .frontend = frontend, .failure = &ignored};
    Str before = probe_host_predefined(&probe);
    probe.options = next;
    Str after = probe_host_predefined(&probe);
    if (!ignored.kind) {
        note_macros_not_in(&compiler->libraries, before, after);
        note_macros_not_in(&compiler->libraries, after, before);
    }
    failure_clear(&ignored);
}

// Takes over `options`. Unless `reset`, they begin with the present ones.
static bool adopt(Engine *engine, Execution *execution, Options options, bool reset) {
    if (!engine_device(engine, execution) ||
        !targets_check_options(engine, execution, &options, reset ? NULL : &engine->options)) {
        options_free(&options);
        return false;
    }
    BuildSettings settings = engine_settings(engine, &options, execution->frontend);
    Str macros =
        str_slice(buf_str(&options.macros), reset ? 0 : engine->options.macros.len, SIZE_MAX);
    Notebook *notebook = &engine->notebook;
    // The old macros go only once the new ones are known to be good.
    bool ok = !reset || force_macros(notebook, &settings, macros, false, execution->failure);
    if (ok && reset) notebook_remove_forced_cells(notebook, &settings.queries);
    ok = ok && force_macros(notebook, &settings, macros, true, execution->failure);
    if (ok) note_changed_macros(engine, &options, execution->frontend);
    options_free(ok ? &engine->options : &options);
    if (ok) engine->options = options;
    settings = engine_settings(engine, &engine->options, execution->frontend);
    notebook_refresh(notebook, &settings.queries);
    engine_sweep_variables(engine, execution);
    return ok;
}

static bool adopt_lines(Engine *engine, Execution *execution, const OptionLines *lines) {
    Argv flags = {0};
    option_lines_list(lines, &flags);
    Options options = {0};
    bool ok = options_add(&options, flags.items, execution->failure);
    vec_free(&flags);
    if (!ok) options_free(&options);
    return ok && adopt(engine, execution, options, true);
}

static void settle_lines(Engine *engine, OptionLines lines, bool are_adopted) {
    option_lines_free(are_adopted ? &engine->option_lines : &lines);
    if (are_adopted) engine->option_lines = lines;
}

bool engine_set_options(Engine *engine, Execution *execution, const char *const *flags,
                        bool reset) {
    Options options = {0};
    if (!reset) options_copy(&options, &engine->options);
    size_t known = options.given.len;
    bool ok = options_add(&options, flags, execution->failure);
    OptionLine line = {execution->cell_id, execution->option_lines++, {0}};
    for (size_t i = known; i < options.given.len; i++)
        vec_push(&line.flags, options.given.items[i]);
    OptionLines lines = {0};
    bool loses_flags =
        option_lines_add(&lines, reset ? &(OptionLines){0} : &engine->option_lines, line);
    vec_free(&line.flags);
    if (!ok || loses_flags) options_free(&options);
    ok = ok && (loses_flags ? adopt_lines(engine, execution, &lines)
                            : adopt(engine, execution, options, reset));
    settle_lines(engine, lines, ok);
    return ok;
}

void engine_withdraw_options(Engine *engine, const Execution *execution, Str text) {
    OptionLines lines = {0};
    Buf lost = {0};
    if (!option_lines_keep_written(&lines, &engine->option_lines, execution->cell_id, text, &lost))
        return;
    // Other lines' flags may not stand without these, which then stay.
    Failure refusal = {0};
    Execution trial = *execution;
    trial.failure = &refusal;
    bool is_done = lost.len && adopt_lines(engine, &trial, &lines);
    if (is_done)
        note_show(execution->frontend, "withdrawn with this cell's %%options line:%s",
                  buf_text(&lost));
    settle_lines(engine, lines, is_done);
    failure_clear(&refusal);
    buf_free(&lost);
}
