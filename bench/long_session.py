"""Runs many small cells in one kernel, and reports how its processes grow.

    python bench/long_session.py [CELLS]

Uses the kernel "cudacell" that Jupyter finds. The exit status is 1 above 5 KB per cell.
"""

import itertools
import sys
import tempfile

from soak import usage
from timed_kernel import open_notebook

MOST_BYTES_PER_CELL = 5000
SET_UP = """#include <string>
int count = 0, *total;
cudaMallocManaged(&total, sizeof(int));
const char *first = "kept";
__global__ void add(int *p) { ++*p; }"""
CELLS = [
    "count++",
    "add<<<1, 1>>>(total);",
    "std::vector<int> fresh(100, count);",
    'printf("%s %d\\n", first, fresh[0]);',
    "__global__ void add(int *p) { ++*p; }",
]


def main() -> int:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 50000
    tenth, cells = count // 10, itertools.cycle(CELLS)
    with tempfile.TemporaryDirectory() as folder, open_notebook("cudacell") as notebook:
        notebook.run(SET_UP, *CELLS, *CELLS)
        before = usage(notebook.pid, folder)["bytes"]
        seconds = [notebook.run(*itertools.islice(cells, tenth)) for _ in range(10)]
        growth = (usage(notebook.pid, folder)["bytes"] - before) / count
    first, last = (1000 * each / tenth for each in (seconds[0], seconds[-1]))
    print(f"{count:,} cells: {growth:.0f} bytes per cell")
    print(f"Time per cell: {first:.1f} ms in the first tenth, {last:.1f} ms in the last")
    return int(growth > MOST_BYTES_PER_CELL)


if __name__ == "__main__":
    sys.exit(main())
