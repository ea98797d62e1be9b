"""Writes a random program, as a list of steps, by interleaving fragments from fragments/.

A fragment begins with `== TITLE`, and each of its steps with `-- KIND` (see Kind). In a step:

    $name         a name of this fragment's own
    $L1           a name that the C library has too
    $K1           a number from 2 to 9, which a draft of the cell may have wrong
    $C1, $V1...   something that an earlier step of any fragment offered (see POOLS)
    `a|b`         a; a draft may have b
    `a||b`        the same, but only in an editor that sends cell ids

The same placeholder means the same throughout a fragment. These lines are not code:

    offers V: TEXT   adds to a pool
    again: CODE      what running the step a second time amounts to
    main: CODE       what running it amounts to, the first time too
    program: CODE    the definition, where a program has to spell it differently

Names end in @, in whose place the oracle puts what keeps the programs of one build apart.
"""

import random
import re
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

# What stands in while a pool is empty. All values are ints, small enough never to overflow.
POOLS = {
    "C": "7",  # a constant from 1 to 99, for both sides
    "F": "abs",  # a host function of an int, without side effects
    "D": "abs",  # the same on the device
    "G": "11",  # an expression that reads state, and that a function may hold
    "V": "13",  # one that a statement may hold, which includes those of G
    "M": "(void)",  # a function of an int that changes state
}
LIBC_NAMES = "y0 y1 j0 j1 yn index time gamma link pause access sync read clock remove signal"
HEADERS = ("algorithm", "functional", "iostream", "map", "memory", "string", "thread")
HOLE = re.compile(r"`([^`|]*)(\|\|?)([^`]*)`")
DIRECTIVE = re.compile(r"^(offers \w|again|main|program): ?(.*)\n", re.MULTILINE)


class Kind(Enum):
    CODE = "code"  # a definition without storage
    EDIT = "edit"  # a new version of one, which the program's definition switches to
    OBJECT = "object"  # a definition with storage
    SETUP = "setup"  # one whose initialiser has side effects
    VARIABLE = "variable"  # a declaration in main, without side effects
    SHOW = "show"  # a statement that only prints
    DO = "do"  # any other statement
    ONCE = "once"  # statements or declarations that cannot be repeated


@dataclass(frozen=True, eq=False)
class Step:
    fragment: str
    kind: Kind
    text: str
    # In the program: at global scope; in main; in main when run again, or None if it cannot be.
    definition: str
    first: str
    again: str | None

    @property
    def harmless(self):
        """Whether running it, even wrongly, leaves no trace once it has run rightly."""
        return self.kind not in (Kind.SETUP, Kind.DO, Kind.ONCE)


def read_fragments():
    text = "".join(p.read_text() for p in sorted(Path(__file__).parent.glob("fragments/*.txt")))
    return dict(part.split("\n", 1) for part in re.split(r"^== ", text, flags=re.MULTILINE)[1:])


FRAGMENTS = read_fragments()
USES = '-- do\n$M1($V1);\n-- show\nprintf("%d %d\\n", $V2, $F1($V3));\n'


def corrected(text):
    return HOLE.sub(r"\1", text)


def make_step(fragment, kind, text, said):
    code = corrected(text)
    defines = kind in (Kind.CODE, Kind.OBJECT, Kind.SETUP)
    first = said.get("main", "" if defines else code)
    repeats = kind in (Kind.CODE, Kind.EDIT, Kind.SHOW, Kind.DO) or "main" in said
    definition = said.get("program", code if defines else "")
    again = said.get("again", first if repeats else None)
    return Step(fragment, kind, text, definition, first, again)


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.pools = defaultdict(list)
        self.libc_names = rng.sample(LIBC_NAMES.split(), len(LIBC_NAMES.split()))

    def choose(self, placeholder, number):
        pool = placeholder[0]
        if not re.fullmatch(r"[A-Z]\d", placeholder):
            return f"{placeholder}{number}@"
        if pool == "K":
            return "`{}|{}`".format(*self.rng.sample(range(2, 10), 2))
        if pool == "L":
            return self.libc_names.pop() + "@"
        return self.rng.choice(self.pools[pool] or [POOLS[pool]])

    def offer(self, pool, text):
        self.pools[pool].append(text)
        if pool == "G":
            self.offer("V", text)

    def steps(self, title, source, number):
        """Fills in each step only when it is asked for, so that it can use all that came before."""
        bound = {}

        def fill(match):
            if match[1] not in bound:
                bound[match[1]] = self.choose(match[1], number)
            return bound[match[1]]

        for part in re.split(r"^-- ", source, flags=re.MULTILINE)[1:]:
            kind, body = re.sub(r"\$([A-Za-z]\w*)", fill, part).split("\n", 1)
            said = defaultdict(str)
            for key, value in DIRECTIVE.findall(body):
                if key.startswith("offers"):
                    self.offer(key[-1], corrected(value))
                else:
                    said[key] += corrected(value) + "\n"
            yield make_step(title, Kind(kind), DIRECTIVE.sub("", body).strip(), said)


def write_program(seed):
    """Its steps, and some more that print all the state that they leave."""
    rng = random.Random(seed)
    writer = Writer(rng)
    # Consecutive seeds go through all the fragments.
    titles = [*FRAGMENTS]
    titles = [titles.pop(seed % len(titles)), *rng.sample(titles, rng.randint(2, 3))]
    rng.shuffle(titles)
    waiting = [writer.steps(title, FRAGMENTS[title], n) for n, title in enumerate(titles, 1)]
    steps = []
    while waiting:
        # Mostly the first, so that the later ones find something in the pools.
        turn = waiting[0] if rng.random() < 0.6 else rng.choice(waiting)
        if step := next(turn, None):
            steps.append(step)
        else:
            waiting.remove(turn)
        if writer.pools["M"] and rng.random() < 0.15:
            steps += writer.steps("uses", USES, 0)
    last = [f'printf("%d\\n", {value});' for value in writer.pools["V"]]
    return steps, [make_step("state", Kind.SHOW, text, {}) for text in last]
