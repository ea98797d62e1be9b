// Under `auto`, a cell or program has a budget of time. All that a checked launch takes counts
// against it, so the checks add no more than that. When it is spent they go off, in the middle of
// a launch if need be, and stay off until the next cell.
//
// A large grid would use it all, and slow down each edit of its kernel. It is checked only for a
// moment, in which its first blocks show most of what the others would. Setting its checks up
// takes time too, so a few large grids spend the budget.
#include "cpu/exec/checking.h"

#include "base/clock.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define BUDGET_SECONDS 0.12
#define HOLD_SECONDS 1.0
#define LARGE_GRID_SECONDS 0.001
enum { LARGE_GRID_THREADS = 1 << 17, CHECKED_LARGE_GRIDS = 4, MAX_WARNINGS = 8 };

static struct {
    pthread_mutex_t lock;
    bool is_set, is_hosted; // a host takes the warnings; a program by itself prints them
    Checks checks;
    double seconds_left;
    atomic_size_t large_grids;
    uint64_t places[MAX_WARNINGS];
    size_t place_count;
    Buf warnings;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void begin_work(Checks checks) {
    state.is_set = true;
    state.checks = checks;
    state.seconds_left = checks.mode == SANITIZE_AUTO ? BUDGET_SECONDS : INFINITY;
    state.place_count = 0;
    state.large_grids = 0;
}

static SanitizeMode mode_of_environment(void) {
    SanitizeMode mode = SANITIZE_AUTO;
    const char *setting = getenv("CUDACELL_SANITIZE");
    if (!setting || !*setting || sanitize_mode_parse(str_from(setting), &mode)) return mode;
    // A misspelt `on` must not let a wrong program pass.
    dprintf(STDERR_FILENO, "CUDACELL_SANITIZE is '%s'; it must be auto, on or off\n", setting);
    _exit(2);
}

static void lock(void) {
    pthread_mutex_lock(&state.lock);
    if (!state.is_set) begin_work(checks_of_mode(mode_of_environment()));
}

static void unlock(void) {
    pthread_mutex_unlock(&state.lock);
}

void exec_set_checks(Checks checks) {
    pthread_mutex_lock(&state.lock);
    state.is_hosted = true;
    begin_work(checks);
    unlock();
}

Checks exec_checks(void) {
    lock();
    Checks checks = state.checks;
    unlock();
    return checks;
}

void exec_charge_checks(double seconds) {
    lock();
    state.seconds_left -= seconds;
    if (state.seconds_left <= 0 && state.checks.set) {
        state.checks.set = 0;
    }
    unlock();
}

void checking_begin_launch(Run *run) {
    bool is_large =
        exec_checks().mode == SANITIZE_AUTO && run->blocks > LARGE_GRID_THREADS / run->threads;
    if (is_large && ++state.large_grids > CHECKED_LARGE_GRIDS) exec_charge_checks(BUDGET_SECONDS);
    lock();
    double seconds = is_large ? fmin(state.seconds_left, LARGE_GRID_SECONDS) : state.seconds_left;
    run->checks = state.checks.set;
    run->is_strict = state.checks.mode == SANITIZE_ON;
    run->checks_end = run->start_time + seconds;
    unlock();
}

void checking_hold(Run *run, char *report) {
    char *none = NULL;
    run->held_until = clock_seconds() + HOLD_SECONDS;
    if (!atomic_compare_exchange_strong(&run->held_report, &none, report)) free(report);
}

// Any other fault since then may have come of the unwritten value.
static void settle_held_report(Run *run) {
    if (run->has_race) {
        free(run->held_report);
        return;
    }
    free(run->report);
    run->report = run->held_report;
    run->status = EXEC_LAUNCH_FAILURE;
}

bool checking_continues(Run *run) {
    int none = EXEC_OK;
    if (run->held_report && clock_seconds() >= run->held_until)
        atomic_compare_exchange_strong(&run->status, &none, EXEC_LAUNCH_FAILURE);
    if (run->is_strict) return true;
    double now = clock_seconds();
    if (now >= run->checks_end && atomic_exchange(&run->checks, 0))
        exec_charge_checks(now - run->start_time);
    return run->checks;
}

void checking_end_launch(Run *run) {
    if (run->held_report) settle_held_report(run);
    if (run->checks) exec_charge_checks(clock_seconds() - run->start_time);
}

static bool has_warned(uint64_t place) {
    for (size_t i = 0; i < state.place_count; i++)
        if (state.places[i] == place) return true;
    return state.place_count == MAX_WARNINGS;
}

bool checking_has_warned(uint64_t place) {
    lock();
    bool has = has_warned(place);
    unlock();
    return has;
}

void checking_warn(uint64_t place, char *report) {
    lock();
    if (!has_warned(place)) {
        state.places[state.place_count++] = place;
        if (state.is_hosted)
            buf_printf(&state.warnings, "warning: %s\n", report);
        else
            exec_print_report("warning: ", report);
    }
    unlock();
    free(report);
}

char *exec_finding(uint64_t place, const char *format, ...) {
    Buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (exec_checks().mode == SANITIZE_ON) return buf_take(&text);
    checking_warn(place, buf_take(&text));
    return NULL;
}

char *exec_take_warnings(void) {
    lock();
    char *warnings = state.warnings.len ? buf_take(&state.warnings) : NULL;
    unlock();
    return warnings;
}
