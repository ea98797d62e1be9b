// The verdict comes from the count in "ERROR SUMMARY: 2 errors" or "RACECHECK SUMMARY: 1 hazard".
// A later summary only says how many of them were not printed.
#include "engine/sanitizer_log.h"

#define MARGIN "========="

static SanitizerVerdict read_summary(Str line) {
    static const char summary[] = " SUMMARY: ";
    ptrdiff_t at = str_find(line, summary);
    if (at < 0) return SANITIZER_DID_NOT_CHECK;
    Str count = str_slice(line, (size_t)at + strlen(summary), line.len);
    if (!count.len || !isdigit((unsigned char)*count.data)) return SANITIZER_DID_NOT_CHECK;
    return *count.data == '0' ? SANITIZER_FOUND_NOTHING : SANITIZER_FOUND_FAULTS;
}

SanitizerVerdict sanitizer_log_read(Str log, Buf *report) {
    SanitizerVerdict verdict = SANITIZER_DID_NOT_CHECK;
    while (log.len) {
        Str line = str_cut(&log, '\n');
        if (str_starts(line, MARGIN)) line = str_slice(line, sizeof MARGIN, line.len);
        if (verdict == SANITIZER_DID_NOT_CHECK) verdict = read_summary(line);
        if (!str_is(line, "COMPUTE-SANITIZER")) buf_printf(report, "%.*s\n", STR_ARG(line));
    }
    return verdict;
}
