"""%%sanitize on a GPU, where it is compute-sanitizer's work."""

import os
import shutil

import pytest

from client import installed, toolkit_without_programs

pytestmark = pytest.mark.gpu

PROGRAM = """%%sanitize {tool}
__global__ void store(int *cell) {{
    __shared__ int last;
    last = threadIdx.x;
    cell[{index}] = *(volatile int *)&last;
}}
int main() {{
    int *cell;
    cudaMalloc(&cell, sizeof *cell);
    store<<<1, {threads}>>>(cell);
    cudaDeviceSynchronize();
    puts("ran");
}}
"""
CLEAN = PROGRAM.format(tool="", index=0, threads=1)

# Like the real one, it is the worker's parent, and sums up once that has ended.
STAND_IN = """#!/bin/sh
log=$4
shift 7
"$@"
printf '========= COMPUTE-SANITIZER\\n%s' "$REPORT" >"$log"
"""


@pytest.fixture
def checked(kernel):
    if not installed("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    result = kernel.ok(CLEAN)
    assert result.stdout == "ran\n"
    assert "0 errors" in result.notes
    return kernel


def test_memcheck_names_the_line(checked):
    result = checked.fails(PROGRAM.format(tool="memcheck", index=1, threads=1))
    assert result.ename == "SanitizerError"
    assert "Invalid __global__ write" in result.evalue
    assert f" In[{result.reply['execution_count']}]:5" in result.traceback


def test_racecheck_names_the_line(checked):
    result = checked.fails(PROGRAM.format(tool="racecheck", index=0, threads=64))
    assert result.ename == "SanitizerError"
    assert f" In[{result.reply['execution_count']}]:4" in result.traceback


def test_a_missing_sanitizer_is_named(start_kernel, tmp_path):
    folders = [
        path for path in os.get_exec_path() if not shutil.which("compute-sanitizer", path=path)
    ]
    toolkit = toolkit_without_programs(tmp_path / "cuda")
    result = start_kernel({"PATH": os.pathsep.join(folders), "CUDA_HOME": toolkit}).fails(CLEAN)
    assert (result.ename, "was not found" in result.evalue) == ("SetupError", True)
    assert "%device cpu" in result.traceback


def test_only_a_clean_summary_passes(start_kernel, tmp_path):
    stand_in = tmp_path / "compute-sanitizer"
    stand_in.write_text(STAND_IN)
    stand_in.chmod(0o755)
    # The toolkit's own would be preferred to one on the PATH.
    toolkit = toolkit_without_programs(tmp_path / "cuda")
    kernel = start_kernel({"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_HOME": toolkit})
    kernel.ok("%env REPORT=RACECHECK SUMMARY: 0 hazards displayed")
    assert "RACECHECK" in kernel.ok(CLEAN).notes
    twice = kernel.ok(PROGRAM.format(tool="synccheck initcheck", index=0, threads=1))
    assert twice.stdout == "ran\nran\n"
    assert "initcheck and synccheck found nothing" in twice.notes
    kernel.ok("%env REPORT=ERROR SUMMARY: 2 errors")
    result = kernel.fails(CLEAN)
    assert (result.ename, result.stdout) == ("SanitizerError", "ran\n")
    kernel.ok("%env REPORT=Error: device not supported")
    assert "did not check the program\nError: device not" in kernel.fails(CLEAN).traceback
