"""The CPU executor beside plain C loops and Numba's CUDA simulator, and its memory on a huge grid.

    python bench/cpu_executor.py [PREFIX]

PREFIX is an installation (default: build/prefix). Needs nvcc, cc, and the numba package. Everything
runs on two cores. The exit status is 1 when a target is missed.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
SAXPY, MATMUL, TILE = 2**24, 512, 16
HUGE_GRID = 2**22  # blocks of 1024 threads
SLOWER_THAN_C, FASTER_THAN_NUMBA, MOST_BYTES = 8, 500, 200e6

PLAIN_C = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void saxpy(int n, float a, const float *x, float *y) {
    for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
}

__attribute__((noinline)) void matmul(int n, const float *a, const float *b, float *c) {
    for (int row = 0; row < n; row++)
        for (int column = 0; column < n; column++) {
            float sum = 0;
            for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
            c[row * n + column] = sum;
        }
}

int main(int argc, char **argv) {
    int n = atoi(argv[2]), square = argv[1][0] == 'm', count = square ? n * n : n;
    float *arrays = malloc(3 * sizeof(float) * count);
    for (int i = 0; i < 3 * count; i++) arrays[i] = 1;
    double best = 1e9;
    for (int run = 0; run < 15; run++) {
        clock_t start = clock();
        if (square) matmul(n, arrays, arrays + count, arrays + 2 * count);
        else saxpy(n, 2, arrays, arrays + count);
        double taken = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (taken < best) best = taken;
    }
    printf("%g\n", best);
}
"""


def build_for_executor(source: str, folder: Path, prefix: Path) -> Path:
    program, library = folder / "executor", prefix.resolve() / "share/jupyter/kernels/cudacell"
    flags = ["-O2", "-arch=compute_80", "--no-compress", "-cudart", "none"]
    link = [f"-L{library}", "-lcudacell_cpu", "-Xlinker", f"-rpath={library}"]
    subprocess.run(["nvcc", *flags, str(HERE / source), *link, "-o", str(program)], check=True)
    return program


def build_plain(folder: Path) -> Path:
    plain = folder / "plain"
    subprocess.run(["cc", "-O2", "-xc", "-", "-o", plain], input=PLAIN_C, text=True, check=True)
    return plain


def measure(program: Path, name: str, size: int) -> float:
    return float(subprocess.check_output([program, name, str(size)]))


def simulator_seconds() -> dict[str, float]:
    """For each element of saxpy and each multiplication of matmul, on sizes that it can finish."""
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    # The simulator gives a kernel its thread's view by replacing this global.
    global cuda
    cuda = importlib.import_module("numba.cuda")
    n, side = 4096, 32
    x, square = np.ones(n, np.float32), np.ones((side, side), np.float32)
    start = time.perf_counter()
    cuda.jit(simulated_saxpy)[n // 256, 256](n, 2.0, x, x.copy())
    middle = time.perf_counter()
    grid = (side // TILE, side // TILE)
    cuda.jit(simulated_matmul)[grid, (TILE, TILE)](side, square, square, square.copy())
    return {"saxpy": (middle - start) / n, "matmul": (time.perf_counter() - middle) / side**3}


cuda: Any = None


def simulated_saxpy(n: int, a: float, x: Any, y: Any) -> None:
    i = cuda.grid(1)
    if i < n:
        y[i] = a * x[i] + y[i]


def simulated_matmul(n: int, a: Any, b: Any, c: Any) -> None:
    left = cuda.shared.array((TILE, TILE), np.float32)
    right = cuda.shared.array((TILE, TILE), np.float32)
    column, row = cuda.grid(2)
    x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, 0.0
    for start in range(0, n, TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


def main() -> int:
    prefix = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parent / "build/prefix"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    simulated, met = simulator_seconds(), True
    with tempfile.TemporaryDirectory() as folder:
        executor = build_for_executor("cpu_executor.cu", Path(folder), prefix)
        plain = build_plain(Path(folder))
        for name, size, work in (("saxpy", SAXPY, SAXPY), ("matmul", MATMUL, MATMUL**3)):
            ours, loop = measure(executor, name, size), measure(plain, name, size)
            speed_up = simulated[name] * work / ours
            met &= ours / loop <= SLOWER_THAN_C and speed_up >= FASTER_THAN_NUMBA
            print(
                f"{name:6} {ours * 1e3:6.1f} ms: {ours / loop:.2f}x plain C, {loop * 1e3:.1f} ms"
                f" (target {SLOWER_THAN_C}x), {speed_up:,.0f}x as fast as Numba's simulator"
                f" (target {FASTER_THAN_NUMBA}x)"
            )
        peak = measure(executor, "grid", HUGE_GRID)
    print(f"2^32 threads: {peak / 1e6:.1f} MB at the peak (target {MOST_BYTES / 1e6:.0f} MB)")
    return 0 if met and peak <= MOST_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
