"""Runs many mixed cells, crashes and interrupts among them, and looks for what they leave behind.

    python bench/soak.py [CELLS]

Uses the kernel "cudacell" that Jupyter finds. The exit status is 1 when something leaks.
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from jupyter_client.manager import start_new_kernel

MOST_GROWTH = 200e6
INTERRUPTED = 'puts("started"); for (;;) {}'

# Each has its weight and whether it succeeds. {n} takes a few values, so some cells compile afresh.
CELLS = [
    (20, True, "__global__ void k(int *p) {{ *p += {n}; }}"),
    (20, True, "int *p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); cudaFree(p);"),
    (15, True, "std::vector<double> big(1 << 20, {n}); big[0]"),
    (10, True, "#define SIZE {n}\nstruct S {{ int a[SIZE + 1]; }}; S s; sizeof s"),
    (
        5,
        True,
        "__device__ int total = {n};\n__global__ void add() {{ total++; }}\nadd<<<1, 9>>>();",
    ),
    (5, True, "!echo {n}"),
    (3, True, "int main() {{ return 0; }}"),
    (1, True, "%benchmark -n 5 cudaDeviceSynchronize();"),
    (4, False, "int broken = undeclared{n};"),
    (4, False, "int *volatile nowhere = nullptr; *nowhere = 1;"),
    (3, False, "throw 1;"),
    (3, False, INTERRUPTED),
    (1, False, "int main() {{ abort(); }}"),
]
KILLS_THE_WORKER = "_exit(1);"


def descendants(pid: int) -> list[int]:
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listing in tasks for child in listing.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def usage(pid: int, folder: str) -> dict[str, int]:
    # A header that is being precompiled is no leak, and nor is a spare worker that is starting.
    time.sleep(2)
    while len(family := [pid, *descendants(pid)]) > 5:
        time.sleep(0.5)
    pages = [int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in family]
    return {
        "bytes": sum(pages) * os.sysconf("SC_PAGE_SIZE"),
        "processes": sum(count > 0 for count in pages),
        "descriptors": sum(len(os.listdir(f"/proc/{each}/fd")) for each in family),
        "files": sum(path.is_file() for path in Path(folder).rglob("*")),
    }


def main() -> int:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    with tempfile.TemporaryDirectory() as folder:
        manager, client = start_new_kernel(
            kernel_name="cudacell", env=os.environ | {"TMPDIR": folder}
        )
        pid: int = getattr(manager.provisioner, "pid")  # noqa: B009

        def on_output(message: dict[str, Any]) -> None:
            if message["content"].get("text") == "started\n":
                manager.interrupt_kernel()

        def run(code: str, succeeds: bool) -> None:
            reply = client.execute_interactive(code, output_hook=on_output, timeout=120)["content"]
            if (reply["status"] == "ok") != succeeds:
                sys.exit(f"{code}\ngave {reply}")

        def run_each_kind() -> dict[str, int]:
            for _, succeeds, code in CELLS:
                run(code if code == INTERRUPTED else code.format(n=0), succeeds)
            return usage(pid, folder)

        before = run_each_kind()
        chance = random.Random(1)
        for index in range(count):
            _, succeeds, code = chance.choices(CELLS, [weight for weight, _, _ in CELLS])[0]
            # Only early on, so that one worker then lives long enough to show its growth.
            if index < count // 10 and index % 20 == 0:
                succeeds, code = False, KILLS_THE_WORKER
            run(code if code == INTERRUPTED else code.format(n=chance.randrange(50)), succeeds)
        after = run_each_kind()
        family = descendants(pid)
        manager.shutdown_kernel()
        left = [each for each in family if Path(f"/proc/{each}").exists()] + os.listdir(folder)

    for name, value in before.items():
        print(f"{name:12} {value:>12,} -> {after[name]:>12,}")
    print("left after shutdown:", left or "nothing")
    grown = [
        name for name in before if after[name] - before[name] > (name == "bytes") * MOST_GROWTH
    ]
    return int(bool(grown or left))


if __name__ == "__main__":
    sys.exit(main())
