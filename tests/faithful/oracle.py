"""What sessions have to print, from a build of their programs by g++, or by nvcc if need be.

A session's program has its definitions at global scope, and its statements in a function, in the
order in which they ran. Many programs share a build, each with its own ending on its names.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from client import EXECUTABLE, ON_GPU

from .programs import HEADERS
from .sessions import Role

END_OF_RUN, END_OF_PROGRAM = "<end of run>", "<end of program>"
CUDA_WORDS = re.compile(r"__(global|device|host|constant|managed)__|cuda[A-Z]|float2")


class OracleError(Exception):
    """The program itself is at fault."""


def statements(runs):
    for run in runs:
        if run.counts:
            yield from (step.first if run.role is Role.FIRST else step.again for step in run.steps)
        yield f'puts("{END_OF_RUN}");'


def definitions(runs):
    """In the order in which they were written, which a late correction does not change."""
    steps = dict.fromkeys(step for run in runs for step in run.steps)
    return [step.definition for step in steps]


def source(sessions):
    parts = [f"#include <{name}>" for name in (*HEADERS, "cstdio", "cstring", "vector")]
    for number, runs in enumerate(sessions):
        main = "\n".join(["void main@() {", *statements(runs), "}"])
        parts += [text.replace("@", f"_p{number}") for text in (*definitions(runs), main)]
    calls = (f'main_p{number}(); puts("{END_OF_PROGRAM}");' for number in range(len(sessions)))
    # A definition with no name of its own, as of an operator on float2, is there once for all.
    return "\n".join([*dict.fromkeys(parts), "int main() {", *calls, "}\n"])


def call(command, folder):
    environment = dict(os.environ)
    for name in () if ON_GPU else ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
        environment[name] = os.pathsep.join(filter(None, [str(EXECUTABLE.parent), os.getenv(name)]))
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise OracleError(f"{command[0]} ended with {done.returncode}\n{done.stderr[:4000]}")
    return done.stdout


def compiler(for_cuda):
    if not for_cuda:
        return ["g++", "-pthread", "-x", "c++"]
    if ON_GPU:
        return ["nvcc", "-arch=native"]
    return ["nvcc", "-arch=compute_80", "--no-compress", "-cudart=none", "-lcudacell_cpu"]


def build_and_run(sessions, for_cuda):
    with tempfile.TemporaryDirectory(prefix="cudacell-oracle-") as folder:
        Path(folder, "all.cu").write_text(source(sessions))
        call([*compiler(for_cuda), "-std=c++17", "-w", "all.cu", "-o", "all"], folder)
        programs = call(["./all"], folder).split(END_OF_PROGRAM + "\n")[:-1]
    # What destructors print after the last statement is left out, as a notebook has no end.
    return [output.split(END_OF_RUN + "\n")[:-1] for output in programs]


def expected_outputs(sessions):
    """For each session, the output of each of its runs."""
    for_cuda = [bool(CUDA_WORDS.search(source([runs]))) for runs in sessions]
    outputs = {}
    for kind in set(for_cuda):
        chosen = [runs for runs, its in zip(sessions, for_cuda, strict=True) if its == kind]
        outputs[kind] = build_and_run(chosen, kind)
    return [outputs[kind].pop(0) for kind in for_cuda]
