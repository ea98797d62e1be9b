// The report goes to a file, apart from the program's output, and becomes the cell's error. A run
// passes only on a summary that counts no findings, so a checker that did not work is never taken
// for a clean program.
#include "engine/sanitizer.h"

#include "base/file.h"
#include "engine/sanitizer_log.h"
#include "render/note.h"

#include <sys/socket.h>
#include <unistd.h>

enum { LOG_LIMIT = 16 << 20 };

bool sanitizer_prepare(Sanitizer *sanitizer, Compiler *compiler, const char *tool,
                       Failure *failure) {
    const char *program = toolchain_program(&compiler->tools, "compute-sanitizer");
    if (!program)
        return failure_set(failure, FAILURE_SETUP,
                           "on a GPU, %%%%sanitize needs compute-sanitizer, which was not found\n"
                           "Install it with the CUDA toolkit, or use `%%device cpu`, which has "
                           "checks of its own.");
    if (!(sanitizer->log_path = compiler_scratch_path(compiler, ".log", failure))) return false;
    // The worker reports failed calls itself, and its own frames mean nothing to the user.
    const char *words[] = {program,
                           "--tool",
                           tool,
                           "--log-file",
                           sanitizer->log_path,
                           "--report-api-errors=no",
                           "--show-backtrace=device",
                           "--print-limit=5",
                           NULL};
    for (size_t i = 0; i < countof(words); i++)
        vec_push(&sanitizer->launcher, words[i]);
    return true;
}

void sanitizer_conclude(const Sanitizer *sanitizer, WorkerLink *worker, const Labels *labels,
                        Frontend *frontend, Failure *failure) {
    if (worker->process.pid) {
        shutdown(worker->process.channel, SHUT_WR);
        subprocess_finish(&worker->process, frontend, NULL);
    }
    if (frontend->interrupted) {
        failure_interrupted(failure);
        return;
    }
    Buf log = {0}, raw = {0}, report = {0};
    file_read(sanitizer->log_path, LOG_LIMIT, &log);
    SanitizerVerdict verdict = sanitizer_log_read(buf_str(&log), &raw);
    labels_translate(labels, str_trim(buf_str(&raw)), &report);
    if (verdict == SANITIZER_FOUND_FAULTS)
        failure_set(failure, FAILURE_SANITIZER, "%s", buf_text(&report));
    else if (verdict == SANITIZER_DID_NOT_CHECK && !failure->kind)
        failure_set(failure, FAILURE_SETUP, "compute-sanitizer did not check the program\n%s",
                    buf_text(&report));
    else if (verdict == SANITIZER_DID_NOT_CHECK)
        buf_printf(&failure->message, "\n%s", buf_text(&report));
    else if (!failure->kind)
        note_show(frontend, "compute-sanitizer: %s", buf_text(&report));
    buf_free(&log);
    buf_free(&raw);
    buf_free(&report);
}

void sanitizer_free(Sanitizer *sanitizer) {
    if (sanitizer->log_path) unlink(sanitizer->log_path);
    free(sanitizer->log_path);
    vec_free(&sanitizer->launcher);
}
