#include "cpu/runtime/standalone.h"

#include "base/file.h"
#include "base/report.h"
#include "cpu/executor.h"
#include "cpu/hooks.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool has_host;

void standalone_end(void) {
    has_host = true;
}

void standalone_report(cudaError_t error, const char *report) {
    if (has_host) return;
    exec_print_report("CPU executor: ", report);
    // A program may provoke an assert to show what happens, so there its own status decides.
    const char *path = error == cudaErrorAssert ? NULL : getenv(CPU_FAULT_FILE_VARIABLE);
    int file = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (file < 0) return;
    Buf whole = {0};
    report_complete(str_from(report), NULL, NULL, &whole);
    file_write_all(file, buf_str(&whole));
    buf_free(&whole);
    close(file);
}
