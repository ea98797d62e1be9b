// Stretches of code go to the engine, and magic lines to their magic (magic.c).
#include "magics/script.h"

#include "base/file.h"
#include "engine/executable.h"
#include "magics/magic.h"
#include "notebook/notebook.h"
#include "source/cell.h"
#include "source/python_habits.h"

#include <errno.h>

static bool is_command(Str word) {
    char *name = str_copy(word), *program = file_find_program(name);
    bool is_found = program;
    free(program);
    free(name);
    return is_found ||
           str_among(word, "cd set export source type time exit read for if while alias "
                           "ulimit nvidia-smi compute-sanitizer");
}

// `!done` is C++ when the notebook has that name, and there is no such command. A shell's word can
// be longer than the name, as in `!g++` and `!build/app`, or set a variable, as in `!N=4 ./app`.
static bool is_negation(const MagicState *state, Span line) {
    Str text = span_text(line);
    if (!str_starts(text, "!")) return false;
    text = str_slice(text, 1, text.len);
    Str name = {text.data, 0}, word = name;
    while (name.len < text.len && is_name_byte(text.data[name.len]))
        name.len++;
    while (word.len < text.len && !strchr(" \t\r\n;&|<>(", text.data[word.len]))
        word.len++;
    const Notebook *notebook = engine_notebook(state->engine);
    if (!notebook_variable(notebook, name) && !notebook_find(notebook, SIDE_HOST, name))
        return false;
    Str rest = str_slice(word, name.len, word.len);
    return !is_command(word) && (!str_starts(rest, "=") || str_starts(rest, "=="));
}

bool script_check_size(Str code, Failure *failure) {
    return code.len <= SOURCE_LIMIT ||
           failure_set(failure, FAILURE_USAGE, "this cell has %zu bytes; the limit is 16 MiB",
                       code.len);
}

bool script_has_magic_lines(Span text) {
    for (Part part; (part = cell_next_part(&text)).kind != PART_END;)
        if (part.kind != PART_CODE) return true;
    return false;
}

bool script_run(MagicState *state, Execution *execution, Span text, const char *const *arguments) {
    bool ok = true;
    python_habits_skip_comments(&text, false);
    for (Part part; ok && (part = cell_next_part(&text)).kind != PART_END;) {
        if (execution->frontend->interrupted) {
            execution->skipped_code = true;
            return failure_interrupted(execution->failure);
        }
        if (part.kind == PART_CODE || is_negation(state, part.span))
            ok = engine_run(state->engine, execution,
                            &(Job){.code = part.span, .arguments = arguments}, NULL);
        else
            ok = magic_dispatch(state, execution, part.span, &text);
        if (part.kind != PART_CODE) python_habits_skip_comments(&text, true);
        // A magic that fails may not have got as far as its code.
        execution->skipped_code |= !ok && part.kind != PART_CODE;
    }
    execution->skipped_code |= !ok && cell_next_part(&text).kind != PART_END;
    return ok;
}

Source *script_read(const char *path, Failure *failure) {
    Source *file = source_read(path);
    if (!file && errno == EFBIG)
        failure_set(failure, FAILURE_USAGE, "'%s' is over the limit of 16 MiB", path);
    else if (!file)
        failure_set(failure, FAILURE_FILE, "cannot read '%s': %s", path, strerror(errno));
    return file;
}

// A #! line at its top is left out.
static bool run_file(MagicState *state, Execution *execution, Source *file,
                     const char *const *arguments) {
    Span text = span_whole(file);
    if (str_starts(file->text, "#!")) text.start = source_line(file, 1).len;
    state->run_depth++;
    bool ok = script_run(state, execution, text, arguments);
    state->run_depth--;
    return ok;
}

static bool names_source(const char *word) {
    const char *dot = strrchr(word, '.');
    return dot && *word != '-' && str_among(str_from(dot), ".cu .cpp .cc .cxx .c");
}

static const char **take_words(const char *const **words, size_t count, Arena *arena) {
    const char **taken = arena_alloc(arena, (count + 1) * sizeof *taken);
    memcpy(taken, *words, count * sizeof *taken);
    *words += count;
    return taken;
}

RunCommand script_parse_command(const char *const *words, Arena *arena) {
    RunCommand command = {.flags = take_words(&words, options_count_leading(words), arena)};
    words += *words && strcmp(*words, "--") == 0;
    size_t count = *words ? 1 : 0;
    while (count && words[count] && names_source(words[count]))
        count++;
    command.files = take_words(&words, count, arena);
    // Any other -- is the program's own.
    command.arguments =
        words + (*words && strcmp(*words, "--") == 0 && words[1] && names_source(words[1]));
    return command;
}

static bool run_together(Engine *engine, Execution *execution, const RunCommand *command) {
    Vec(TranslationUnit) units = {0};
    for (const char **path = command->files; *path; path++)
        vec_push(&units, (TranslationUnit){.path = *path});
    // One file has these too.
    Argv flags = {0};
    argv_add(&flags, (const char *[]){"--extended-lambda", "--expt-relaxed-constexpr", NULL});
    argv_add(&flags, command->flags);
    vec_push(&flags, NULL);
    bool ok = executable_run(engine, execution,
                             &(ExecutableJob){.units = units.items,
                                              .unit_count = units.len,
                                              .flags = flags.items,
                                              .arguments = command->arguments});
    vec_free(&units);
    vec_free(&flags);
    return ok;
}

bool script_run_command(MagicState *state, Execution *execution, Source *first,
                        const RunCommand *command) {
    if (command->files[1]) return run_together(state->engine, execution, command);
    const char *const *outer = execution->flags;
    if (*command->flags) execution->flags = command->flags;
    bool ok = run_file(state, execution, first, command->arguments);
    execution->flags = outer;
    return ok;
}
