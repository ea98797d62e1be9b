"""Our preprocessor gives the tokens that `g++ -E` gives, on random programs.

CUDACELL_TEST_SEEDS=20000 tries that many programs.
"""

import os
import re
import subprocess
from itertools import zip_longest

import pytest

from client import PREFIX
from preprocessor.programs import MACROS, Program

PRINT_TOKENS = PREFIX.parent / "tests/print_tokens"
SEEDS = int(os.environ.get("CUDACELL_TEST_SEEDS", "600"))
BATCH = 600
TOKEN = re.compile(
    r"""(?:u8|[LuU])?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
      | \.?\d(?:[eEpP][+-]|'?\w|\.)* | \w+ | -> | :: | == | && | \S""",
    re.VERBOSE,
)


def tokens(text):
    # Nothing defines whether # keeps a space after the comma of GNU's `, ## __VA_ARGS__`.
    return TOKEN.findall(text.replace("gnu, ", "gnu,"))


def ask_the_compiler(programs, folder):
    """The tokens of each program, or None for one that the compiler refuses."""
    reset = "".join(f"#undef {name}\n" for name in MACROS)
    text = "".join(f'#include "{program.name}"\n@\n{reset}' for program in programs)
    command = ["g++", "-std=gnu++17", "-E", "-P", "-w", "-ftrack-macro-expansion=0", "-xc++", "-"]
    run = subprocess.run(command, input=text, cwd=folder, capture_output=True, text=True)
    refused = set(re.findall(r"^(case\d+\.cpp)\S* error: ", run.stderr, re.MULTILINE))
    return [
        None if program.name in refused else tokens(output)
        for program, output in zip(programs, run.stdout.split("@")[:-1], strict=True)
    ]


def ask_ours(programs, folder):
    command = [PRINT_TOKENS, *(program.name for program in programs)]
    lines = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    return [[line] if line.startswith("FAILED") else tokens(line) for line in lines]


def describe(program, ours, theirs):
    same = next(i for i, pair in enumerate(zip_longest(ours, theirs)) if pair[0] != pair[1])
    around = slice(max(same - 4, 0), same + 6)
    return f"{program.name}: {' '.join(ours[around])}   g++: {' '.join(theirs[around])}"


@pytest.mark.parametrize("first", range(0, SEEDS, BATCH))
def test_random_programs_expand_as_the_compiler_expands_them(first, tmp_path):
    programs = [Program(seed) for seed in range(first, first + BATCH)]
    for program in programs:
        for name, text in program.files.items():
            (tmp_path / name).write_text(text)
    results = zip(
        programs, ask_ours(programs, tmp_path), ask_the_compiler(programs, tmp_path), strict=True
    )
    valid = [result for result in results if result[2] is not None]
    assert len(valid) > BATCH / 4
    different = [describe(*result) for result in valid if result[1] != result[2]]
    assert not different, f"{len(different)} of {len(valid)} in {tmp_path}\n" + "\n".join(different)
