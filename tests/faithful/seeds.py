"""Runs random notebooks, and prints a shrunk script for each that differs from its program.

PYTHONPATH=tests python -m faithful.seeds 0 2000 --jobs 16
"""

import argparse
import contextlib
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from client import Kernel

from .oracle import OracleError, expected_outputs
from .sessions import INCLUDES, Role, as_script, write_session

# The most seeds in one build of the oracle.
BATCH = 32
NAME = re.compile(r"\w+@")


@dataclass
class Mismatch:
    """The session as far as the run that went wrong."""

    runs: list
    outputs: list
    summary: str
    detail: str

    @property
    def symptom(self):
        return re.sub(r"\d+", "", self.summary)

    def describe(self):
        comments = "".join(f"\n// {line}" for line in self.detail.strip().splitlines()[:20])
        return f"{as_script(self.runs, self.outputs)}\n// The last cell {self.summary}{comments}\n"


def find_mismatch(kernel, runs, outputs):
    kernel.ok("%reset")
    kernel.ok(INCLUDES.code)
    for count, (run, output) in enumerate(zip(runs, outputs, strict=True), 1):
        try:
            result = kernel.run(run.code, cell_id=run.cell_id)
        except AssertionError as silence:
            kernel.restart()
            return Mismatch(runs[:count], outputs[:count], "got no answer", str(silence))
        if result.ok == (run.role is Role.FAILING):
            error = f"{result.ename}: {result.evalue}".splitlines()[0]
            summary = "did not fail" if result.ok else f"failed with {error}"
        elif run.counts and result.stdout != output:
            summary = "printed something else"
        else:
            continue
        return Mismatch(runs[:count], outputs[:count], summary, result.describe())
    return None


def without(runs, unwanted):
    """Leaves out those steps, and all that use a name which one of them brought in."""
    known, lost, gone = set(), set(), set()
    for step in dict.fromkeys(step for run in runs for step in run.steps):
        names = set(NAME.findall(step.text))
        if step in unwanted or names & lost:
            gone.add(step)
            lost |= names - known
        known |= names
    kept = []
    for run in runs:
        pairs = [pair for pair in zip(run.steps, run.texts, strict=False) if pair[0] not in gone]
        if pairs:
            steps, texts = zip(*pairs, strict=True)
            kept.append(replace(run, steps=steps, texts=texts))
        elif not run.steps:
            kept.append(run)
    return kept


def reductions(runs):
    """Functions that make a session smaller, the boldest first."""
    steps = list(dict.fromkeys(step for run in runs for step in run.steps))
    for title in dict.fromkeys(step.fragment for step in steps):
        yield partial(without, unwanted={step for step in steps if step.fragment == title})
    for extra in (run for run in runs if run.role is not Role.FIRST):
        yield lambda now, extra=extra: [
            run
            for run in now
            if (run.role, run.cell_id) != (extra.role, extra.cell_id)
            or not set(run.texts) <= set(extra.texts)
        ]
    for size in (4, 1):
        for end in range(len(steps) - 1, 0, -size):
            yield partial(without, unwanted=steps[max(end - size, 0) : end])


def shrink(kernel, mismatch, seconds):
    deadline = time.monotonic() + seconds
    for reduce in reductions(mismatch.runs):
        runs = reduce(mismatch.runs)
        if runs and runs != mismatch.runs and time.monotonic() < deadline:
            with contextlib.suppress(OracleError):
                found = find_mismatch(kernel, runs, *expected_outputs([runs]))
                if found and found.symptom == mismatch.symptom:
                    mismatch = found
    return mismatch


@contextlib.contextmanager
def new_kernel():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Kernel(folder)) as kernel:
        yield kernel


def check_batch(seeds):
    """The mismatches, by seed."""
    sessions = [write_session(seed) for seed in seeds]
    with new_kernel() as kernel:
        cases = zip(seeds, sessions, expected_outputs(sessions), strict=True)
        found = {seed: find_mismatch(kernel, runs, outputs) for seed, runs, outputs in cases}
    return {seed: mismatch for seed, mismatch in found.items() if mismatch}


def shrink_alone(mismatch, seconds):
    with new_kernel() as kernel:
        return shrink(kernel, mismatch, seconds)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--shrink", type=float, default=60, metavar="SECONDS", help="for each")
    parser.add_argument("--most", type=int, default=16, help="how many mismatches to shrink")
    return parser.parse_args()


def main():
    options = parse_arguments()
    seeds = range(options.first, options.first + options.count)
    size = min(BATCH, -(-len(seeds) // options.jobs))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    mismatches, started = {}, time.monotonic()
    with ProcessPoolExecutor(options.jobs) as pool:
        for batch, found in zip(batches, pool.map(check_batch, batches), strict=True):
            mismatches |= found
            for seed, mismatch in found.items():
                print(f"// seed {seed}: cell {len(mismatch.runs)} {mismatch.summary}")
            count, seconds = batch.stop - seeds.start, time.monotonic() - started
            print(f"// {len(mismatches)} mismatches in {count} seeds, {seconds:.0f} s", flush=True)
        shrunk = pool.map(
            partial(shrink_alone, seconds=options.shrink), [*mismatches.values()][: options.most]
        )
        for seed, mismatch in mismatches.items():
            print(f"\n// seed {seed}\n{next(shrunk, mismatch).describe()}", flush=True)
    return bool(mismatches)


if __name__ == "__main__":
    sys.exit(main())
