"""Cuts a program into cells, and runs them as a person would: with mistakes, and not just once."""

import random
from dataclasses import dataclass, replace
from enum import Enum
from itertools import takewhile

from .programs import HEADERS, HOLE, Kind, Step, corrected, write_program

UNRELATED = (
    "int unrelated = 4;",
    "6 * 7",
    "struct Unrelated { int a; static int twice(int x) { return 2 * x; } };\nUnrelated::twice(2)",
    'namespace unrelated_space { std::string name = "x"; }\nunrelated_space::name.size()',
    "#define UNRELATED 1",
    "__global__ void unrelated_kernel() {}\nunrelated_kernel<<<1, 1>>>();",
    "template <class T> T unrelated_id(T x) { return x; }\nunrelated_id(1.5)",
    "%who",
    "int main() { return 0; }",
)
FAILING = ("throw 1;", "int unfinished = ;")


class Role(Enum):
    FIRST = "first"
    AGAIN = "again"
    # The program has no part in these, and their output does not count.
    DRAFT = "draft"
    UNRELATED = "unrelated"
    FAILING = "failing"


@dataclass(frozen=True)
class Run:
    """One execution of a cell. `texts` holds what it has for each of its steps."""

    role: Role
    cell_id: str | None
    steps: tuple[Step, ...] = ()
    texts: tuple[str, ...] = ()

    @property
    def counts(self):
        return self.role in (Role.FIRST, Role.AGAIN)

    @property
    def code(self):
        return "\n".join(self.texts).replace("@", "")


INCLUDES = Run(Role.UNRELATED, None, texts=tuple(f"#include <{name}>" for name in HEADERS))


def cut(steps, rng):
    rate, cells = rng.choice((0.15, 0.25, 0.5)), []
    for step in steps:
        # What a statement means above an edit in its own cell, no program can say.
        if not cells or step.kind is Kind.EDIT or rng.random() < rate:
            cells.append([])
        cells[-1].append(step)
    return cells


def first_run(steps, cell_id):
    return Run(Role.FIRST, cell_id, tuple(steps), tuple(corrected(step.text) for step in steps))


def draft(run, rng, mistakes):
    """As much of the cell as leaves no trace, with that share of its holes filled wrongly."""

    def fill(hole):
        wrong = rng.random() < mistakes and (hole[2] == "|" or run.cell_id)
        return hole[3] if wrong else hole[1]

    steps = tuple(takewhile(lambda step: step.harmless, run.steps))
    return Run(Role.DRAFT, run.cell_id, steps, tuple(HOLE.sub(fill, s.text) for s in steps))


def with_mistake(run, later, rng):
    """A wrong version, perhaps the next cells on top of it, and then the right one."""
    runs = [draft(run, rng, 0.7)]
    if all(step.harmless for step in run.steps):
        while later and all(step.kind is Kind.CODE for step in later[0].steps):
            runs.append(later.pop(0))
        if later and later[0].steps[0].kind is not Kind.EDIT and rng.random() < 0.6:
            runs.append(draft(later[0], rng, 0))
    return [*(each for each in runs if each.steps), run]


def write_session(seed):
    rng = random.Random(f"session {seed}")
    has_ids = rng.random() < 0.6
    body, ending = write_program(seed)
    cells = enumerate(filter(None, [*cut(body, rng), ending]))
    later = [first_run(steps, f"c{number}" if has_ids else None) for number, steps in cells]
    runs = []
    while later:
        run = later.pop(0)
        runs += with_mistake(run, later, rng) if rng.random() < 0.3 else [run]
        repeatable = [
            each
            for each in runs
            if each.role is Role.FIRST and all(step.again is not None for step in each.steps)
        ]
        if later and repeatable and rng.random() < 0.3:
            runs.append(replace(rng.choice(repeatable), role=Role.AGAIN))
        if later and rng.random() < 0.2:
            text = rng.choice(UNRELATED + FAILING)
            runs.append(Run(Role.FAILING if text in FAILING else Role.UNRELATED, None, (), (text,)))
    return runs


def as_script(runs, outputs):
    """In the form of tests/cells, with what the program printed as the expectations."""
    lines = []
    for run, output in zip([INCLUDES, *runs], ["", *outputs], strict=True):
        title = [f"id={run.cell_id}"] * bool(run.cell_id) + [run.role.value] * (run is not INCLUDES)
        lines += [" ".join(["//--", *title]), run.code]
        lines += [f"//> {line}" for line in output.splitlines()]
    return "\n".join(lines)
