"""Runs each program under a folder whole and cut into cells, and compares what they print.

PYTHONPATH=tests python -m faithful.folder tests/programs --jobs 16
"""

import argparse
import contextlib
import os
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from enum import Enum
from functools import partial
from itertools import zip_longest
from pathlib import Path

from client import Kernel

from .cutter import CannotOpen, cut_program, take_apart

NUMBER = re.compile(r"\s*(0x[0-9a-f]+|-?\d[\d.]*(e[-+]?\d+)?|-?\b(inf|nan)\b)")
# Two runs can agree on a time by chance.
MEASURED = re.compile(
    r"(?<![a-z])([mun]?s|(milli|micro|m)?sec(ond)?s?|time|elapsed|speedup|bandwidth|[gt]flops?)\b"
    r"|0x[0-9a-f]{9}",
    re.IGNORECASE,
)
END_OF_MAIN = "<end of main>"


class Verdict(Enum):
    SAME = "print the same"
    REORDERED = "print the same lines in another order"
    DIFFERENT = "print something else"
    FAILED = "fail when cut"
    CLOSED = "cannot be laid open"
    BROKEN = "fail whole"


class CellFailed(Exception):
    pass


def output_of(cells, folder, seconds):
    """In a new kernel, as rand() and the like have state."""
    with contextlib.closing(Kernel(folder)) as kernel:
        deadline, output = time.monotonic() + seconds, ""
        for number, cell in enumerate(cells, 1):
            try:
                result = kernel.run(cell, interrupt_after=deadline - time.monotonic())
            except AssertionError as silence:
                raise CellFailed(f"cell {number} of {len(cells)}: {silence}") from None
            if not result.ok:
                lines = "\n".join(result.traceback.splitlines()[:8])
                raise CellFailed(f"cell {number} of {len(cells)}: {lines}")
            output += result.stdout
        return output


def compare(cut, whole, whole_again):
    """Numbers do not count in lines that hold a measurement or differ between the whole runs."""
    lines, steady = whole.splitlines(), set(whole_again.splitlines())
    varying = {NUMBER.sub("#", line) for line in lines if line not in steady}

    def masked(line):
        form = NUMBER.sub("#", line)
        return form if form in varying or MEASURED.search(line) else line

    got, *expected = ([*map(masked, text.splitlines())] for text in (cut, whole, whole_again))
    if got in expected:
        return Verdict.SAME, ""
    mine, theirs = next(pair for pair in zip_longest(got, expected[0]) if pair[0] != pair[1])
    reordered = sorted(got) in map(sorted, expected)
    detail = f"whole: {theirs!r:.200}\ncut:   {mine!r:.200}"
    return Verdict.REORDERED if reordered else Verdict.DIFFERENT, detail


def check_reaches_its_end(text, run):
    output = run([take_apart(text).with_last_words(END_OF_MAIN)])
    if END_OF_MAIN not in output:
        raise CannotOpen("main ends early")
    if output.partition(END_OF_MAIN)[2].strip():
        raise CannotOpen("it prints after main's last statement")


def judge(text, run):
    cells = cut_program(text)
    whole = run([text])
    try:
        cut = run(cells)
    except CellFailed as failure:
        verdict, detail = Verdict.FAILED, str(failure)
    else:
        # The second whole run comes last, so that it shows up a seed taken from the clock.
        verdict, detail = compare(cut, whole, whole if cut == whole else run([text]))
    if verdict is not Verdict.SAME:
        check_reaches_its_end(text, run)
    return verdict, detail


def check(path, seconds):
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        return judge(text, partial(output_of, folder=path.parent, seconds=seconds))
    except CannotOpen as reason:
        return Verdict.CLOSED, str(reason)
    except CellFailed as failure:
        return Verdict.BROKEN, str(failure)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*.cu"], help="of the files' paths")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="of a run")
    parser.add_argument("--print", action="store_true", help="show the cells and run nothing")
    return parser.parse_intermixed_args()


def main():
    options = parse_arguments()
    found = {path for pattern in options.patterns for path in options.folder.rglob(pattern)}
    names, counts = sorted(path.relative_to(options.folder) for path in found), Counter()
    if options.print:
        for name in names:
            print("", *cut_program((options.folder / name).read_text()), sep="\n//--\n")
        return False
    with tempfile.TemporaryDirectory() as copy, ProcessPoolExecutor(options.jobs) as pool:
        # Programs write files beside themselves.
        shutil.copytree(options.folder, copy, dirs_exist_ok=True)
        paths = [Path(copy, name) for name in names]
        results = pool.map(partial(check, seconds=options.timeout), paths)
        for name, (verdict, detail) in zip(names, results, strict=True):
            counts[verdict] += 1
            if verdict is not Verdict.SAME:
                print(f"{verdict.name} {name}", *detail.splitlines(), sep="\n    ", flush=True)
    print(f"Of {len(names)} programs:")
    print(*(f"{counts[verdict]:5} {verdict.value}" for verdict in Verdict), sep="\n")
    return any(counts[each] for each in (Verdict.REORDERED, Verdict.DIFFERENT, Verdict.FAILED))


if __name__ == "__main__":
    sys.exit(main())
