// What is read from compute-sanitizer's logs, which tests/logs/sanitizer/record.sh made on a GPU.
#include "unit.h"

#include "base/alloc.h"
#include "base/file.h"
#include "engine/sanitizer_log.h"

static const struct {
    const char *name;
    SanitizerVerdict verdict;
    const char *in_report;
} rows[] = {
    {"memcheck_clean", SANITIZER_FOUND_NOTHING, "ERROR SUMMARY: 0 errors\n"},
    {"memcheck_one", SANITIZER_FOUND_FAULTS, "\n    at store(int *, int)+0x80 in faults.cu:6\n"},
    {"memcheck_many", SANITIZER_FOUND_FAULTS, "8 errors\nERROR SUMMARY: 3 errors were not printed"},
    {"racecheck_clean", SANITIZER_FOUND_NOTHING, "0 hazards displayed"},
    {"racecheck_error", SANITIZER_FOUND_FAULTS, "Error: Race reported between Write access"},
    {"racecheck_warning", SANITIZER_FOUND_FAULTS, "(0 errors, 1 warning)"},
    {"initcheck", SANITIZER_FOUND_FAULTS, "Uninitialized __global__ memory read"},
    {"synccheck", SANITIZER_FOUND_FAULTS, "Device Frame: wrong_mask()"},
    {"no_cuda_call", SANITIZER_DID_NOT_CHECK, "terminated before first instrumented API call"},
    {"no_program", SANITIZER_DID_NOT_CHECK, "Target application doesn't exist"},
    // These two count as clean, so it is the worker that has to report them.
    {"program_aborts", SANITIZER_FOUND_NOTHING, "process didn't terminate successfully"},
    {"no_device", SANITIZER_FOUND_NOTHING, "0 errors"},
};

static Buf recorded(const char *name) {
    Buf log = {0};
    char *path = alloc_printf("tests/logs/sanitizer/%s.log", name);
    if (!file_read(path, 1 << 20, &log)) fail_msg("cannot read %s", path);
    free(path);
    return log;
}

UNIT_TEST(each_log_gives_its_verdict_and_report) {
    for (size_t i = 0; i < countof(rows); i++) {
        Buf log = recorded(rows[i].name), report = {0};
        SanitizerVerdict verdict = sanitizer_log_read(buf_str(&log), &report);
        if (verdict != rows[i].verdict || !str_contains(buf_str(&report), rows[i].in_report) ||
            str_contains_any(buf_str(&report), "=== COMPUTE-SANITIZER"))
            fail_msg("%s: verdict %d, with\n%s", rows[i].name, verdict, buf_text(&report));
        buf_free(&log);
        buf_free(&report);
    }
}

// As when the tool is killed, or the disk is full.
UNIT_TEST(a_log_that_is_cut_short_is_never_taken_for_clean) {
    for (size_t i = 0; i < countof(rows); i++) {
        if (rows[i].verdict == SANITIZER_FOUND_NOTHING) continue;
        Buf log = recorded(rows[i].name), report = {0};
        for (size_t length = 0; length < log.len; length++)
            if (sanitizer_log_read((Str){log.data, length}, &report) == SANITIZER_FOUND_NOTHING)
                fail_msg("%s, cut to %zu bytes", rows[i].name, length);
        buf_free(&log);
        buf_free(&report);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_log_gives_its_verdict_and_report),
        cmocka_unit_test(a_log_that_is_cut_short_is_never_taken_for_clean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
