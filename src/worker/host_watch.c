#include "worker/host_watch.h"

#include "worker/runtime.h"
#include "worker/services.h"

#include <stdio.h>

enum { PAGE = 4096 };

static struct {
    bool is_defeated; // by the running cell
    bool is_at_risk;  // from any cell so far, as an earlier one's code can run at any time
    SanitizeMode mode;
} watch;

// Whether it hands the caller's memory to the system, or takes the faults away from the guard.
static bool defeats_watch(Str symbol) {
    return str_among(
        symbol, "read write pread pwrite pread64 pwrite64 readv writev recv send fread "
                "fread_unlocked fwrite_unlocked __read_chk __pread_chk __fread_chk getrandom "
                "_ZNSi4readEPcl _ZNSo5writeEPKcl signal sigaction sigprocmask pthread_sigmask");
}

// These do so only when a path or a long text lies in such memory. `auto` must not change a result
// even then, while `on` must not go blind in every program that prints.
static bool risks_watch(Str symbol) {
    return str_among(symbol, "access stat stat64 lstat fstat mkdir unlink remove rename chdir "
                             "getcwd system syscall") ||
           str_contains_any(
               symbol, "open exec spawn filebuf fstream streambuf __ostream_insert filesystem");
}

static void follow_flags(void) {
    runtime.cudacell_cpu_watch_host(!watch.is_defeated &&
                                    !(watch.is_at_risk && watch.mode == SANITIZE_AUTO));
}

// The compiler turns fprintf(stderr, "text") into fwrite, so that must not end the watch. A read of
// each page lifts its protection, and counts as the access that it is.
static size_t write_watched(const void *items, size_t size, size_t count, FILE *stream) {
    const volatile char *bytes = items;
    for (size_t at = 0; at < size * count; at += PAGE - ((uintptr_t)items + at) % PAGE)
        (void)bytes[at];
    return fwrite(items, size, count, stream);
}

void host_watch_begin_cell(SanitizeMode mode) {
    watch.mode = mode;
    watch.is_defeated = false;
    if (!worker_on_gpu()) follow_flags();
}

void *host_watch_resolve(const char *symbol) {
    if (worker_on_gpu()) return NULL;
    watch.is_defeated |= defeats_watch(str_from(symbol));
    watch.is_at_risk |= watch.is_defeated || risks_watch(str_from(symbol));
    follow_flags();
    return strcmp(symbol, "fwrite") == 0 ? (void *)write_watched : NULL;
}
