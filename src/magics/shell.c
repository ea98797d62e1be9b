// Shell commands, and the directory and environment in which they and the cells run. Both belong
// to the kernel process, and every child inherits them.
#include "base/file.h"
#include "engine/command.h"
#include "magics/extensions.h"
#include "magics/path.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static Str line_of(const MagicCall *call) {
    return str_trim(span_text(call->rest));
}

static void show_value(MagicCall *call, Str text) {
    Frontend *frontend = call->execution->frontend;
    frontend->display(frontend, &(Display){.kind = DISPLAY_RESULT, .text = text});
}

static Str quoted_first_line(MagicCall *call, Str command) {
    Str line = str_cut(&command, '\n');
    return arena_printf(call->arena, "`%.*s`", STR_ARG(line));
}

// A shell takes the carriage returns of text from Windows for parts of words.
static Str with_unix_newlines(Arena *arena, Str text) {
    char *clean = arena_alloc(arena, text.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++)
        if (!str_starts(str_slice(text, i, text.len), "\r\n")) clean[len++] = text.data[i];
    return (Str){clean, len};
}

// Undoes what a web page does to the spaces of a command. Quoted text is left as it is.
static Str with_plain_spaces(Arena *arena, Str text) {
    static const struct {
        const char *pasted, *plain;
    } spaces[] = {{"\u00a0", " "}, {"\u202f", " "}, {"\u200b", ""}, {"\ufeff", ""}};
    char *clean = arena_alloc(arena, text.len + 1), *end = clean, quote = 0;
    while (text.len) {
        size_t kind = quote ? countof(spaces) : 0, taken = 1;
        while (kind < countof(spaces) && !str_starts(text, spaces[kind].pasted))
            kind++;
        char first = text.data[0];
        if (kind < countof(spaces)) {
            taken = strlen(spaces[kind].pasted);
            end = stpcpy(end, spaces[kind].plain);
        } else {
            if (first == '\\' && quote != '\'' && text.len > 1) taken = 2;
            if (first == quote || (!quote && (first == '"' || first == '\''))) quote ^= first;
            end = mempcpy(end, text.data, taken);
        }
        text = str_slice(text, taken, text.len);
    }
    return (Str){clean, (size_t)(end - clean)};
}

static bool shell(MagicCall *call) {
    Str command = with_plain_spaces(call->arena, with_unix_newlines(call->arena, line_of(call)));
    if (strlen(command.data) != command.len)
        return magic_usage_error(call, "a command cannot hold a NUL character");
    if (str_ends(command, "&") && !str_ends(command, "\\&"))
        return magic_usage_error(call, "a command cannot run in the background: whatever it "
                                       "starts ends with it");
    if (extensions_skip_install(call, command)) return true;
    // Not $SHELL, so that a notebook means the same on every machine.
    char *bash = file_find_program("bash");
    SubprocessSpec spec = {
        .argv = (const char *[]){bash ? "bash" : "/bin/sh", "-c", command.data, NULL},
        .environment = (const char *[]){"PAGER=cat", "GIT_PAGER=cat", NULL},
        .input = true,
        .terminal = true,
    };
    free(bash);
    return command_run(call->engine, call->execution,
                       (Command){spec, .subject = quoted_first_line(call, command)});
}

// The script is the interpreter's standard input, as in IPython, so `-s ARGS` and `-e` work.
static bool run_script(MagicCall *call, const char *interpreter) {
    const char **words = magic_words(call, line_of(call));
    if (!words) return false;
    int script = memfd_create("script", MFD_CLOEXEC);
    bool ok = script >= 0 &&
              file_write_all(script, with_unix_newlines(call->arena, span_text(call->body)));
    if (!ok) magic_file_error(call, "hand the script to", interpreter);

    Argv argv = {0};
    const char *path = arena_printf(call->arena, "/proc/%d/fd/%d", getpid(), script).data;
    const char *redirection[] = {"/bin/sh", "-c", "exec \"$@\" <\"$0\"", path, interpreter};
    for (size_t i = 0; i < countof(redirection); i++)
        vec_push(&argv, redirection[i]);
    bool lenient = false;
    for (; *words; words++) {
        if (strcmp(*words, "--no-raise-error") == 0)
            lenient = true;
        else
            vec_push(&argv, *words);
    }
    vec_push(&argv, NULL);
    ok = ok && command_run(call->engine, call->execution,
                           (Command){{.argv = argv.items},
                                     .subject = quoted_first_line(call, str_from(interpreter)),
                                     .may_fail = lenient});
    vec_free(&argv);
    if (script >= 0) close(script);
    return ok;
}

static bool bash_script(MagicCall *call) {
    return run_script(call, "bash");
}

static bool sh_script(MagicCall *call) {
    return run_script(call, "sh");
}

// NULL with errno when the directory has been removed.
static const char *current_directory(MagicCall *call) {
    char *path = getcwd(NULL, 0);
    const char *copy = path ? arena_str(call->arena, str_from(path)).data : NULL;
    free(path);
    return copy;
}

// NULL with the failure set.
static const char *directory_argument(MagicCall *call, Str line) {
    if (str_is(line, "-")) {
        const char *previous = getenv("OLDPWD");
        if (!previous) magic_usage_error(call, "there is no previous directory");
        return previous;
    }
    // The whole line is one name, so spaces and apostrophes need no quotes.
    const char *whole = magic_expand_home(call, line.len ? arena_str(call->arena, line).data : "~");
    if (access(whole, F_OK) == 0) return whole;
    const char **words = magic_words(call, line);
    if (!words) return NULL;
    return words[0] && !words[1] ? magic_expand_home(call, words[0]) : whole;
}

static bool change_directory(MagicCall *call) {
    Str line = line_of(call), after_first = line;
    bool quiet = str_is(str_cut(&after_first, ' '), "-q");
    const char *path = directory_argument(call, quiet ? str_trim(after_first) : line);
    if (!path) return false;
    const char *before = current_directory(call);
    const char *after = chdir(path) == 0 ? current_directory(call) : NULL;
    if (!after) return magic_file_error(call, "enter", path);
    if (before) setenv("OLDPWD", before, 1);
    setenv("PWD", after, 1);
    if (!quiet) frontend_printf(call->execution->frontend, STREAM_OUT, "%s\n", after);
    return true;
}

static bool print_directory(MagicCall *call) {
    if (line_of(call).len) return magic_usage_error(call, "%%pwd takes no arguments");
    const char *path = current_directory(call);
    if (!path) return magic_file_error(call, "find", ".");
    show_value(call, str_from(path));
    return true;
}

// Output is saved with the notebook, and notebooks get published.
static bool looks_secret(const char *name) {
    static const char *const marks[] = {"key", "token", "secret", "password"};
    for (size_t i = 0; i < countof(marks); i++)
        if (strcasestr(name, marks[i])) return true;
    return false;
}

static void list_environment(MagicCall *call) {
    Buf text = {0};
    for (char **entry = environ; *entry; entry++) {
        Str value = str_from(*entry);
        const char *name = arena_str(call->arena, str_cut(&value, '=')).data;
        buf_printf(&text, "%s%s=%s", text.len ? "\n" : "", name,
                   looks_secret(name) ? "<hidden>" : value.data);
    }
    show_value(call, buf_str(&text));
    buf_free(&text);
}

static bool environment(MagicCall *call) {
    const char *line = arena_str(call->arena, line_of(call)).data;
    if (!*line) {
        list_environment(call);
        return true;
    }
    size_t name_len = strcspn(line, "= \t");
    const char *name = arena_copy(call->arena, line, name_len), *value = line + name_len;
    if (!*value) {
        value = getenv(name);
        if (!value) return magic_usage_error(call, "the environment has no %s", name);
        show_value(call, str_from(value));
        return true;
    }
    value += strspn(value, " \t");
    if (*value == '=') value += 1 + strspn(value + 1, " \t");
    if (setenv(name, value, 1) != 0) return magic_usage_error(call, "a name must come before '='");
    frontend_printf(call->execution->frontend, STREAM_OUT, "env: %s=%s\n", name, value);
    return true;
}

const Magic magic_shell = {
    .name = "!",
    .forms = MAGIC_LINE,
    .usage = "COMMAND",
    .help = "Run a shell command; the cell fails if it does.\n"
            "Each line has a shell of its own, so use %cd and %env for lasting changes.",
    .run = shell,
};

#define SCRIPT_USAGE "[--no-raise-error] [SHELL OPTIONS] [-s ARGS]"
#define SCRIPT_HELP "\nThe cell fails if the script does, unless --no-raise-error is given."

const Magic magic_bash = {
    .name = "bash",
    .forms = MAGIC_CELL,
    .usage = SCRIPT_USAGE,
    .help = "Run the cell with bash." SCRIPT_HELP,
    .run = bash_script,
};

const Magic magic_sh = {
    .name = "sh",
    .forms = MAGIC_CELL,
    .usage = SCRIPT_USAGE,
    .help = "Run the cell with sh." SCRIPT_HELP,
    .run = sh_script,
};

const Magic magic_cd = {
    .name = "cd",
    .forms = MAGIC_LINE,
    .usage = "[-q] [DIRECTORY | -]",
    .help = "Change the directory of cells and commands.\n"
            "Alone it goes home, and with - to the previous directory. -q prints nothing.",
    .run = change_directory,
};

const Magic magic_pwd = {
    .name = "pwd",
    .forms = MAGIC_LINE,
    .usage = "",
    .help = "Show the current directory.",
    .run = print_directory,
};

const Magic magic_env = {
    .name = "env set_env",
    .forms = MAGIC_LINE,
    .usage = "[NAME[=VALUE]]",
    .help = "List, show or set the environment variables of cells and commands.\n"
            "The value is the rest of the line, taken as it is. The list hides values whose names\n"
            "suggest a secret.",
    .run = environment,
};
