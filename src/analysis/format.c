#include "analysis/format.h"

#include "base/alloc.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

Short format_short(const char *format, ...) {
    Short result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

Short format_digits(double value, int digits) {
    if (value == 0 || !(fabs(value) > 1e-9 && fabs(value) < 1e15))
        return format_short("%.*g", digits, value);
    // Rounding comes first, as it may carry into another digit.
    double rounded = strtod(format_short("%.*e", digits - 1, value).text, NULL);
    int decimals = digits - 1 - (int)floor(log10(fabs(rounded)));
    return format_short("%.*f", decimals > 0 ? decimals : 0, value);
}

static const TimeUnit units[] = {{1, "s"}, {1e-3, "ms"}, {1e-6, "µs"}, {1e-9, "ns"}};

const TimeUnit *format_find_time_unit(const char *name) {
    if (strcmp(name, "us") == 0) name = "µs";
    for (size_t i = 0; i < countof(units); i++)
        if (strcmp(name, units[i].name) == 0) return &units[i];
    return NULL;
}

TimeUnit format_time_unit(double seconds) {
    size_t at = 0;
    while (at + 1 < countof(units) && fabs(seconds) < 0.99995 * units[at].seconds)
        at++;
    return units[at];
}

static Short in_unit(TimeUnit unit, double seconds) {
    return format_short("%s %s", format_digits(seconds / unit.seconds, 4).text, unit.name);
}

Short format_seconds(double seconds) {
    if (seconds == 0) return format_short("0 s");
    TimeUnit unit = format_time_unit(seconds);
    if (seconds < unit.seconds / 2) return format_short("%.3f ns", seconds * 1e9);
    return in_unit(unit, seconds);
}

Short format_seconds_in(const TimeUnit *unit, double seconds) {
    return unit ? in_unit(*unit, seconds) : format_seconds(seconds);
}

Short format_si(double value, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t at = 0;
    for (; at + 1 < countof(prefixes) && value >= 999.5; at++)
        value /= 1000;
    Short digits = at == 0 && value == floor(value) ? format_count(value) : format_digits(value, 3);
    return format_short("%s %s%s", digits.text, prefixes[at], unit);
}

Short format_percent(double fraction) {
    double percent = 100 * fraction;
    if (percent > 0 && percent < 0.01) return format_short("<0.01%%");
    return format_short("%s%%", format_digits(percent, 2).text);
}

Short format_count(double count) {
    if (!(count >= 0 && count < 1e18)) return format_short("%g", count);
    Short digits = format_short("%.0f", count), result = {0};
    size_t len = 0, left = strlen(digits.text);
    for (const char *digit = digits.text; *digit; digit++) {
        result.text[len++] = *digit;
        if (--left && left % 3 == 0) result.text[len++] = ',';
    }
    return result;
}

Short format_number(double value) {
    if (isnan(value)) return format_short("nan");
    bool whole = value == floor(value) && fabs(value) < 1e15;
    return format_short(whole ? "%.0f" : "%.6g", value);
}

const char *format_plural(double count) {
    return count == 1 ? "" : "s";
}
