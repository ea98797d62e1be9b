"""The time from Shift-Enter to the result, beside nvcc4jupyter and CuPy in the same run.

Needs the installed kernel, nvcc, and the packages ipykernel, nvcc4jupyter and cupy-cuda13x. Prints
a Markdown table, and exits with 1 if a target is missed. Without a GPU the peers only compile.
"""

import argparse
import itertools
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from timed_kernel import Notebook, open_notebook

PROGRAMS = Path(__file__).parent / "programs"
WARM_UPS, PAUSE, LONG_NOTEBOOK = 3, 0.5, 500

KERNEL = """extern "C" __global__ void saxpy(int n, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = EDIT * x[i] + 1;
}"""
BUFFERS = """int n = 1024;
std::vector<float> host(n, 1);
float *x, *y;
cudaMalloc(&x, n * sizeof(float));
cudaMalloc(&y, n * sizeof(float));
cudaMemcpy(x, host.data(), n * sizeof(float), cudaMemcpyHostToDevice);"""
LAUNCH = """saxpy<<<n / 256, 256>>>(n, x, y);
cudaMemcpy(host.data(), y, n * sizeof(float), cudaMemcpyDeviceToHost);
printf("%.0f\\n", host[0] - 1);"""

CUPY_BUFFERS = "import cupy\nn = 1024\nx, y = cupy.ones(n, 'f'), cupy.ones(n, 'f')"
CUPY_KERNEL = f"saxpy = cupy.RawKernel('''{KERNEL}''', 'saxpy')"
CUPY_LAUNCH = "saxpy((n // 256,), (256,), (cupy.int32(n), x, y))\nprint(int(y.get()[0]) - 1)"
CUPY_NVRTC = f"""program = cupy.cuda.nvrtc.createProgram('''{KERNEL}''', 'saxpy.cu', [], [])
cupy.cuda.nvrtc.compileProgram(program, ['-arch=compute_80'])"""

# Each cell of the long notebook leaves a macro, a type, a function, a kernel and a variable.
NUMBERED_CELL = """#define SCALE_{0} EDIT
struct Pair_{0} {{ float a, b; }};
__device__ float mix_{0}(Pair_{0} p) {{ return p.a * SCALE_{0} + p.b; }}
__global__ void step_{0}(float *y) {{ y[threadIdx.x] = mix_{0}({{y[threadIdx.x], 1}}); }}
int threads_{0} = 32;
step_{0}<<<1, threads_{0}>>>(y);"""

# Whole numbers that a float holds exactly.
edits = itertools.count(1_000_000 + time.time_ns() % 10_000_000)


@dataclass
class Row:
    task: str
    ours: float
    peer: str
    theirs: float
    target: str = ""
    met: bool = True
    unit: str = "ms"

    def __str__(self) -> str:
        ours, theirs = (f"{value:.4g} {self.unit}" for value in (self.ours, self.theirs))
        verdict = self.target + ("" if self.met else ": MISSED")
        return f"| {self.task} | {ours} | {self.peer} | {theirs} | {self.ratio} | {verdict} |"

    @property
    def ratio(self) -> str:
        if self.unit != "ms":
            return ""
        if self.theirs > 2 * self.ours:
            return f"{self.theirs / self.ours:.1f}x as fast"
        return f"{self.ours / self.theirs:.2f}x the time"

    def at_least(self, factor: float) -> "Row":
        self.target, self.met = f"{factor}x as fast", self.theirs >= factor * self.ours
        return self

    def at_most(self, factor: float) -> "Row":
        self.target, self.met = f"{factor}x the time", self.ours <= factor * self.theirs
        return self


def edit(notebook: Notebook, *cells: str, prints: str | None = None) -> Callable[[], float]:
    """A trial that runs the cells with a new number for EDIT, and checks what they print."""

    def trial() -> float:
        number = str(next(edits))
        seconds = notebook.run(*(cell.replace("EDIT", number) for cell in cells))
        if prints and notebook.output.split()[-1:] != [prints.replace("EDIT", number)]:
            sys.exit(f"{cells[0]}\nprinted {notebook.output}")
        return seconds

    return trial


class Bench:
    def __init__(self, ours: Notebook, python: Notebook, rounds: int) -> None:
        self.ours, self.python, self.rounds = ours, python, rounds
        ours.run(
            "cudaDeviceProp device; cudaGetDeviceProperties(&device, 0);", "puts(device.name);"
        )
        self.device = ours.output.splitlines()[-1]
        self.on_gpu = "CPU executor" not in self.device
        self.cupy_set_up = CUPY_BUFFERS if self.on_gpu else "import cupy"
        python.run("%load_ext nvcc4jupyter", self.cupy_set_up)
        ours.run(BUFFERS)

    def medians(self, *trials: Callable[[], float], pause: float = PAUSE) -> list[float]:
        """In milliseconds. The trials take turns, so that a slow spell touches them all."""
        times: list[list[float]] = [[] for _ in trials]
        for _ in range(WARM_UPS + self.rounds):
            for trial, taken in zip(trials, times, strict=True):
                time.sleep(pause)
                taken.append(1e3 * trial())
        return [statistics.median(taken[WARM_UPS:]) for taken in times]

    def with_nvcc(self, program: str) -> Callable[[], float]:
        # Without a GPU its program starts, and finds no device.
        return edit(self.python, f"%%cuda\n{program}", prints="right" if self.on_gpu else "wrong")

    def kernel(self) -> Iterator[Row]:
        ours, nvcc, cupy = self.medians(
            edit(self.ours, KERNEL, LAUNCH, prints="EDIT"),
            self.with_nvcc((PROGRAMS / "c_style.cu").read_text()),
            edit(self.python, CUPY_KERNEL, CUPY_LAUNCH, prints="EDIT")
            if self.on_gpu
            else edit(self.python, CUPY_NVRTC, "pass"),
        )
        task = "Edit a kernel, run it and the launch cell"
        yield Row(task, ours, "nvcc4jupyter", nvcc).at_least(20)
        if self.on_gpu:
            yield Row(task, ours, "CuPy RawKernel", cupy).at_most(1.15)
        else:
            yield Row(task, ours, "CuPy's bare NVRTC call, no launch", cupy)

    def programs(self) -> Iterator[Row]:
        for name, task, target in [
            ("c_style", "Edit and run a C-style program", 10),
            ("iostream", "The same with iostream and vector", 8),
            ("cub_block", "The same with a CUB block header", 4),
        ]:
            program = (PROGRAMS / f"{name}.cu").read_text()
            trials = edit(self.ours, program, prints="right"), self.with_nvcc(program)
            ours, nvcc = self.medians(*trials)
            yield Row(task, ours, "nvcc4jupyter", nvcc).at_least(target)

    def hurried(self) -> Iterator[Row]:
        program = (PROGRAMS / "c_style.cu").read_text()
        (ours,) = self.medians(edit(self.ours, program, prints="right"), pause=0)
        (nvcc,) = self.medians(self.with_nvcc(program), pause=0)
        yield Row("C-style programs with no pause between", ours, "nvcc4jupyter", nvcc)

    def rerun(self) -> Iterator[Row]:
        edit(self.ours, KERNEL)()
        ours, empty = self.medians(edit(self.ours, LAUNCH), edit(self.python, ""))
        task = "Run an unchanged launch cell"
        yield Row(task, ours, "empty cell in ipykernel", empty, "2 ms more", ours <= empty + 2)

    def start(self) -> Iterator[Row]:
        def from_cold(kernel: str, *cells: str) -> Callable[[], float]:
            def trial() -> float:
                began = time.perf_counter()
                with open_notebook(kernel, wait=False) as notebook:
                    for cell in cells:
                        notebook.run_unheard(cell.replace("EDIT", "2"))
                    return time.perf_counter() - began

            return trial

        launch = [CUPY_KERNEL, CUPY_LAUNCH] if self.on_gpu else []
        ours, cupy = self.medians(
            from_cold("cudacell", BUFFERS, KERNEL, LAUNCH),
            from_cold("python3", self.cupy_set_up, *launch),
        )
        peer = "ipykernel with CuPy" + ("" if self.on_gpu else ", no launch")
        yield Row("Start to the first result, warm cache", ours, peer, cupy).at_least(4)

    def long(self) -> Iterator[Row]:
        with open_notebook("cudacell") as short, open_notebook("cudacell") as long:
            for notebook, length in (short, 5), (long, LONG_NOTEBOOK):
                notebook.run(BUFFERS)
                for index in range(2, length):
                    edit(notebook, NUMBERED_CELL.format(index))()
            last = NUMBERED_CELL.format("last")
            late, early = self.medians(edit(long, last), edit(short, last))
        yield Row(f"Edit cell {LONG_NOTEBOOK}", late, "cell 5", early).at_most(1.2)

    def code(self) -> Iterator[Row]:
        if not self.on_gpu:
            print("| Run time of compiled kernels | needs a GPU | | | | |")
            return
        program = (PROGRAMS / "run_times.cu").read_text()
        self.ours.run(program)
        self.python.run(f'%%cuda -c "-O3 -arch=native"\n{program}')
        ours, nvcc = (
            dict(re.findall(r"^(\w+) ([\d.]+)$", notebook.output, re.MULTILINE))
            for notebook in (self.ours, self.python)
        )
        for name in "copy", "reduction", "product":
            row = Row(f"Run time: {name}", float(ours[name]), "nvcc -O3", float(nvcc[name]))
            yield row.at_most(1.02)

    def memory(self) -> Iterator[Row]:
        def megabytes(kernel: str, *cells: str) -> float:
            with open_notebook(kernel) as notebook:
                notebook.run(*cells)
                pages = int(Path(f"/proc/{notebook.pid}/statm").read_text().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

        ours = megabytes("cudacell", BUFFERS, KERNEL.replace("EDIT", "2"), LAUNCH)
        python = megabytes("python3", "pass")
        yield Row("Idle kernel process", ours, "ipykernel", python, "25 MB", ours < 25, "MB")


PARTS = ["kernel", "programs", "hurried", "rerun", "start", "long", "code", "memory"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory() as caches:
        os.environ["CUDACELL_CACHE_DIR"] = f"{caches}/cudacell"
        os.environ["CUPY_CACHE_DIR"] = f"{caches}/cupy"
        with open_notebook("cudacell") as ours, open_notebook("python3") as python:
            bench = Bench(ours, python, arguments.rounds)
            print(f"{bench.device}, {len(os.sched_getaffinity(0))} cores\n")
            print("| Task | cudacell | Peer | | Ratio | Target |", "| --- " * 6 + "|", sep="\n")
            for part in arguments.only:
                for row in getattr(bench, part)():
                    print(row, flush=True)
                    met &= row.met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
