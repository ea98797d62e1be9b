// Numbers as people read them.
#pragma once

// Returned by value, so `format_seconds(t).text` can be an argument.
typedef struct {
    char text[48];
} Short;

Short format_short(const char *format, ...) __attribute__((format(printf, 1, 2)));
// At least `digits` significant digits, without an exponent: "0.0123", "1.60", "1234".
Short format_digits(double value, int digits);
// "1.342 ms"
Short format_seconds(double seconds);
// With a decimal prefix: "1.60 TB/s".
Short format_si(double value, const char *unit);
// A fraction: "0.41%", "48%".
Short format_percent(double fraction);
// "1,048,576"
Short format_count(double count);
// Whole numbers in full, and others to six digits.
Short format_number(double value);

typedef struct {
    double seconds;
    const char *name;
} TimeUnit;

// The unit in which `seconds` has one to three digits before the point.
TimeUnit format_time_unit(double seconds);
// The unit with this name, or NULL. "us" stands for "µs".
const TimeUnit *format_find_time_unit(const char *name);
// As format_seconds when `unit` is NULL.
Short format_seconds_in(const TimeUnit *unit, double seconds);
// "" for one, else "s".
const char *format_plural(double count);
