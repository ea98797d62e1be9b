#include "base/checks.h"

#include "base/alloc.h"

static const char *const check_names[] = {"memcheck", "racecheck", "initcheck", "synccheck"};
static const char *const mode_names[SANITIZE_MODE_COUNT] = {"auto", "on", "off"};

const char *check_name(Check check) {
    return check_names[__builtin_ctz(check)];
}

Check check_parse(Str name) {
    for (size_t i = 0; i < countof(check_names); i++)
        if (str_is(name, check_names[i])) return 1 << i;
    return 0;
}

void checks_list(int set, Buf *text) {
    while (set) {
        buf_puts(text, check_name(set & -set));
        set &= set - 1;
        if (set) buf_puts(text, set & (set - 1) ? ", " : " and ");
    }
}

const char *sanitize_mode_name(SanitizeMode mode) {
    return mode_names[mode];
}

bool sanitize_mode_parse(Str name, SanitizeMode *mode) {
    for (SanitizeMode each = 0; each < SANITIZE_MODE_COUNT; each++) {
        if (!str_is(name, mode_names[each])) continue;
        *mode = each;
        return true;
    }
    return false;
}
