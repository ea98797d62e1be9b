"""Tests of what is said about times, on a machine that may hold any process up."""

SCALES = (1, 1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 32)


def steady(measure, is_steady):
    """Calls measure(scale) until is_steady(measured, scale), and returns what was measured.

    `measure` multiplies its sleeps by the growing scale, until delays are small beside them.
    `is_steady` reads only raw times, never the conclusion that is under test.
    """
    for scale in SCALES:
        measured = measure(scale)
        if is_steady(measured, scale):
            return measured
    raise AssertionError(f"the times were not as planned, even {SCALES[-1]} times longer")
