"""The worker that is started ahead of the cell that needs it."""

import os
import time
from pathlib import Path

import pytest

from servers import wait_for

PRINT_PID = 'printf("%d", getpid());'
PROGRAM = f"#include <unistd.h>\nint runs;\nint main() {{ {PRINT_PID} return runs++; }}"

pytestmark = pytest.mark.sanitize


def workers(kernel):
    children = Path(f"/proc/{kernel.pid}/task/{kernel.pid}/children").read_text().split()
    found = set()
    for child in children:
        try:
            if Path(f"/proc/{child}/comm").read_text() == "cudacell-worker\n":
                found.add(int(child))
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


def await_spare(kernel, besides=frozenset(), gone=None):
    (spare,) = wait_for(lambda: gone not in workers(kernel) and workers(kernel) - besides)
    return spare


def has_ended(pid):
    """With all its threads, which takes a worker with a context a while."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True
    return "State:\tZ" in status and "Threads:\t1\n" in status


def pid_of(kernel, code):
    return int(kernel.ok(code).stdout)


def test_each_program_gets_an_unused_worker_that_was_waiting(fresh_kernel):
    used = None
    for _ in range(3):
        spare = await_spare(fresh_kernel, gone=used)
        fresh_kernel.fails("int main() { undeclared; }")
        used = pid_of(fresh_kernel, PROGRAM)
        assert used == spare


def test_the_spare_is_gone_before_other_code_runs(fresh_kernel):
    own = pid_of(fresh_kernel, "#include <unistd.h>\n" + PRINT_PID)
    for check, value in ('(int)access("/proc/{}", F_OK)', "-1"), ("!test ! -e /proc/{}", None):
        spare = await_spare(fresh_kernel, {own}, gone=pid_of(fresh_kernel, PROGRAM))
        assert fresh_kernel.ok(check.format(spare)).value == value
    assert pid_of(fresh_kernel, PRINT_PID) == own
    assert workers(fresh_kernel) == {own}


def test_a_worker_starts_with_the_latest_environment(fresh_kernel):
    # The driver reads its variables as it starts, so setting them later would not do.
    check = 'system("grep -qz ^LATEST=$LATEST /proc/$PPID/environ")'
    await_spare(fresh_kernel)
    fresh_kernel.ok(f"%env LATEST=1\nint main() {{ return {check} != 0; }}")
    assert fresh_kernel.ok(f"%env LATEST=2\n{check}").value == "0"


def test_a_spare_that_was_killed_is_replaced(fresh_kernel):
    spare = await_spare(fresh_kernel)
    os.kill(spare, 9)
    wait_for(lambda: has_ended(spare))
    assert pid_of(fresh_kernel, PROGRAM) != spare


@pytest.mark.gpu
@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="fills the GPU: run without -n")
def test_the_spare_gives_way_on_a_full_gpu(start_kernel):
    def available():
        return int(hog.ok("cudaMemGetInfo(&available, &total); available >> 20").value)

    hog = start_kernel()
    hog.ok("size_t available, total; void *most, *rest;")
    alone = available()
    waiting = start_kernel()
    wait_for(lambda: available() < alone - 100)
    time.sleep(2)
    available()
    hog.ok("cudaMalloc(&most, available - (64 << 20));")
    wait_for(lambda: available() > 164)

    # One that found no room at first works once there is some.
    hog.ok("cudaMalloc(&rest, available - (64 << 20));")
    late = start_kernel()
    late.ok("%device")
    time.sleep(2)
    hog.ok("cudaFree(most);")
    code = "__global__ void k() {}\nk<<<1, 1>>>(); (int)cudaGetLastError()"
    assert [kernel.ok(code).value for kernel in (waiting, late)] == ["0", "0"]
