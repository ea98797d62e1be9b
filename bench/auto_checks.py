"""What `%sanitize auto` adds to the edit loop and to a cell, against `%sanitize off`.

Needs the installed kernel. Prints a Markdown table, and exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable

from edit_loop import BUFFERS, KERNEL, LAUNCH, edit
from timed_kernel import Notebook, open_notebook

EDIT_SHARE, CELL_SECONDS = 0.1, 0.2

KERNELS = """__global__ void add(float *y) { y[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void rotate(float *y, int rounds) {
    __shared__ float tile[1024];
    float value = y[threadIdx.x];
    for (int i = 0; i < rounds; i++) {
        tile[threadIdx.x] = value;
        __syncthreads();
        value += tile[(threadIdx.x + 1) % 1024];
        __syncthreads();
    }
    y[threadIdx.x] = value;
}
__global__ void gather(volatile float *x, float *y, int rounds) {
    float sum = 0;
    for (int i = 0; i < rounds; i++) sum += x[(threadIdx.x + 1024 * i) % (1 << 22)];
    y[threadIdx.x] = sum;
}
float *a, *b;
cudaMalloc(&a, 4 << 24); cudaMemset(a, 0, 4 << 24);
cudaMalloc(&b, 4 << 24); cudaMemset(b, 0, 4 << 24);"""

CELLS = {
    "One launch of 2^24 threads": "add<<<1 << 16, 256>>>(a);",
    "5,000 launches of 1,024 threads": "for (int i = 0; i < 5000; i++) add<<<4, 256>>>(a);",
    "200 launches of 2^18 threads": "for (int i = 0; i < 200; i++) add<<<1024, 256>>>(a);",
    "One block, 40,000 barriers": "rotate<<<1, 1024>>>(a, 20000);",
    "One block, 2^24 volatile loads": "gather<<<1, 1024>>>(a, b, 1 << 14);",
}


def medians(notebook: Notebook, trial: Callable[[], float], rounds: int) -> tuple[float, float]:
    """With the checks off, and under auto. They take turns, so that a slow spell touches both."""
    times: dict[str, list[float]] = {"off": [], "auto": []}
    for _ in range(rounds + 1):
        for mode, taken in times.items():
            notebook.run(f"%sanitize {mode}")
            taken.append(trial())
    return statistics.median(times["off"][1:]), statistics.median(times["auto"][1:])


def show(task: str, off: float, auto: float, allowed: float) -> bool:
    met = auto - off <= allowed
    figures = " | ".join(f"{1e3 * time:.1f} ms" for time in (off, auto, auto - off, allowed))
    print(f"| {task} | {figures}{'' if met else ': MISSED'} |", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=5, help="for a cell; an edit gets 8 times that"
    )
    rounds = parser.parse_args().rounds
    met = True
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"CUDACELL_CACHE_DIR": cache, "CUDACELL_DEVICE": "cpu"}
        with open_notebook("cudacell") as notebook:
            print("| Task | Off | Auto | Added | Target |", "| --- " * 5 + "|", sep="\n")
            for power in 10, 13, 16, 20:
                notebook.run(BUFFERS.replace("1024", str(1 << power)))
                trial = edit(notebook, KERNEL, LAUNCH, prints="EDIT")
                off, auto = medians(notebook, trial, 8 * rounds)
                met &= show(f"Edit a kernel, run 2^{power} threads", off, auto, EDIT_SHARE * off)
            notebook.run(KERNELS)
            for task, cell in CELLS.items():
                met &= show(task, *medians(notebook, edit(notebook, cell), rounds), CELL_SECONDS)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
