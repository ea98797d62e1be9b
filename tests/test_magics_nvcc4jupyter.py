"""Notebooks that were written for nvcc4jupyter, or for %%writefile and !nvcc."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from client import ON_GPU, cuda_version, installed

PROGRAM = """#include <cstdio>
#ifndef VALUE
#define VALUE 1
#endif
__global__ void store(int *cell, int at) { cell[at] = VALUE; }
int main(int argc, char **) {
    int *cell, copy = 0;
    cudaMalloc(&cell, sizeof copy);
    store<<<1, 1>>>(cell, argc - 1);
    cudaMemcpy(&copy, cell, sizeof copy, cudaMemcpyDeviceToHost);
    printf("%d\\n", copy);
}
"""


def shown(result):
    return "".join(bundle["text/plain"] for bundle in result.displays)


def save(kernel, group, name, text):
    kernel.ok(f'%%cuda_group_save -g "{group}" --name "{name}"\n{text}')


@pytest.mark.parametrize(
    "line",
    [
        "%load_ext nvcc4jupyter",
        "%reload_ext nvcc_plugin  # the old name",
        "%pip install -q nvcc4jupyter",
        "!pip install nvcc4jupyter",
        "!python3 -m pip install git+https://example.invalid/nvcc4jupyter.git",
    ],
)
def test_set_up_lines_do_nothing(kernel, line):
    result = kernel.ok(line)
    assert result.stdout == ""
    assert ("nothing was installed" in result.notes) == ("pip" in line)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%load_ext autoreload", "cannot load 'autoreload'"),
        ("from nvcc4jupyter import set_defaults\nset_defaults()", "`%options FLAGS`"),
        ("%%cuda -p -l nvprof\nint main() {}", "ncu or nsys"),
        ("%%cuda file.cu\nint main() {}", "unexpected 'file.cu'"),
        ("%%cuda_group_save -n a.cu\nint x;", "add -g NAME"),
        ("%%cuda_group_save -g g -n a.txt\nint x;", "must end in .cu"),
        ("%%cuda_group_save -g g -n ../a.cu\nint x;", "cannot name a file"),
        ("%cuda_group_delete -g ..", "cannot name a group"),
        ("%cuda_group_run -g absent", "there is no group 'absent'"),
    ],
)
def test_mistakes_are_explained(kernel, cell, message):
    assert message in kernel.fails(cell).traceback


def test_compiler_arguments_last_for_one_cell(kernel):
    result = kernel.ok(f'%%cuda -c "-DVALUE=7 -arch=sm_75 --optimize 3"\n{PROGRAM}')
    assert (result.stdout, result.stderr + result.notes) == ("7\n", "")
    assert kernel.ok(f"%%cu\n{PROGRAM}").stdout == "1\n"


def test_timeit_and_profile_are_our_own(kernel):
    checked = f'static_assert(VALUE == 7, "");\n{PROGRAM}'
    assert "median" in shown(kernel.ok(f'%%cuda --timeit -c "-DVALUE=7"\n{checked}'))
    profiled = kernel.ok(f'%%cuda -p -c "-DVALUE=7"\n{checked}')
    assert profiled.stdout == "7\n"
    assert "store" in shown(profiled)


def test_a_named_profiler_runs_only_on_a_gpu(executable, start_kernel, tmp_path):
    # The toolkit's own nsys would be preferred, so the stand-in gets a toolkit made of links.
    report = subprocess.run([executable, "doctor", "--list"], capture_output=True, text=True).stdout
    real = Path(re.search(r"CUDA headers +(/.*)/include", report)[1])
    toolkit = tmp_path / "toolkit"
    (toolkit / "bin").mkdir(parents=True)
    for entry in real.iterdir():
        if entry.name != "bin":
            (toolkit / entry.name).symlink_to(entry)
    for name, script in [
        ("nvcc", f'exec "{real}/bin/nvcc" "$@"'),
        ("nsys", 'echo "$1 $2"\nexec "$3"'),
    ]:
        (toolkit / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (toolkit / "bin" / name).chmod(0o755)
    kernel = start_kernel({"CUDA_HOME": str(toolkit)})
    assert kernel.ok("!command -v nsys >/dev/null && echo found").stdout == "found\n"

    result = kernel.ok(f'%%cuda -p -l nsys -a "profile --stats=true"\n{PROGRAM}')
    if ON_GPU:
        assert (result.stdout, shown(result)) == ("profile --stats=true\n1\n", "")
        assert "nvcc, which is slower, for nsys" in result.notes
    else:
        assert result.stdout == "1\n"
        assert "nsys needs a GPU" in result.notes
        assert "store" in shown(result)


def test_a_group_of_one_source_needs_no_nvcc(fresh_kernel):
    save(fresh_kernel, "shared", "common.h", "#define BASE 40")
    save(fresh_kernel, "my group", "value.h", '#include "common.h"\n#define VALUE BASE + 2')
    assert "has no .cu file" in fresh_kernel.fails("%cuda_group_run -g 'my group'").evalue
    save(fresh_kernel, "my group", "main.cu", f'#include "value.h"\n{PROGRAM}')
    result = fresh_kernel.ok("%cuda_group_run -g 'my group'")
    assert (result.stdout, result.stderr + result.notes) == ("42\n", "")
    cell = f'%%cuda\n#include "common.h"\n#define VALUE BASE\n{PROGRAM}'
    assert fresh_kernel.ok(cell).stdout == "40\n"

    save(fresh_kernel, "my group", "main.cu", "int main() {\n    return 1 +;\n}")
    failure = fresh_kernel.fails("%cuda_group_run -g 'my group'")
    assert failure.evalue.startswith("my group/main.cu:2:")
    fresh_kernel.ok("%cuda_group_delete -g 'my group'\n%cuda_group_delete -g 'my group'")
    assert "no group" in fresh_kernel.fails("%cuda_group_run -g 'my group'").evalue


def test_sources_are_separate_translation_units(fresh_kernel):
    part = """#include <cstdio>
        static int own = {0};
        static __global__ void say(int n) {{ printf("%d\\n", n); }}
        void say_{0}() {{ say<<<1, 1>>>(own); cudaDeviceSynchronize(); }}
        """
    save(fresh_kernel, "shared", "one.cu", part.format(1))
    save(
        fresh_kernel,
        "g",
        "two.cu",
        part.format(2) + "void say_1();\nint main() {say_1(); say_2();}",
    )
    result = fresh_kernel.ok("%cuda_group_run --group g")
    assert result.stdout == "1\n2\n"
    assert "nvcc, which is slower, for several source files" in result.notes

    failure = fresh_kernel.fails("%%cuda\nint main() {\n    return missing;\n}")
    assert failure.ename == "CompileError"
    assert '](3): error: identifier "missing" is undefined' in failure.evalue


def test_flags_that_only_nvcc_knows_go_to_it(kernel):
    result = kernel.ok('%%cuda -t -c "--no-device-link"\nint main() {}')
    assert "flags that only nvcc knows" in result.notes
    assert "7 runs of the whole process" in result.stdout
    assert ("not a GPU time" in result.stdout) != ON_GPU


def test_writefile_nvcc_and_run(start_kernel):
    folders = os.environ["PATH"].split(":")
    home = next((f"{folder}/.." for folder in folders if os.path.exists(f"{folder}/nvcc")), None)
    path = ":".join(folder for folder in folders if not os.path.exists(f"{folder}/nvcc"))
    kernel = start_kernel({"PATH": path, "CUDA_HOME": home} if home else None)
    assert f"release {cuda_version() // 1000}" in kernel.ok("!nvcc --version").stdout
    kernel.ok(f"%%writefile x.cu\n{PROGRAM}")
    result = kernel.ok("!nvcc -arch=sm_75 -DVALUE=5 x.cu -o x -lcudart\n!./x")
    assert (result.stdout, result.stderr + result.notes) == ("5\n", "")
    if not ON_GPU:
        assert "x.cu:5" in kernel.fails("!./x beyond").stderr


@pytest.mark.usefixtures("linkable_executor")
def test_nvcc_links_relocatable_code_and_the_libraries(kernel, tmp_path):
    (tmp_path / "twice.cu").write_text("__device__ float twice(float x) { return 2 * x; }")
    (tmp_path / "main.cu").write_text(r"""
    #include <cstdio>
    #include <cublas_v2.h>
    #include <cuda.h>
    __device__ float twice(float);
    __global__ void fill(float *x) { x[threadIdx.x] = twice(threadIdx.x); }
    int main(int count, char **) {
        int devices;
        printf("%d ", cuDeviceGetCount(&devices) == CUDA_ERROR_NOT_INITIALIZED);
        cublasHandle_t blas;
        float *x, sum;
        cudaMalloc(&x, 4 * sizeof *x);
        fill<<<1, 4>>>(x);
        cudaFuncAttributes kernel; // Thrust and CUB choose their code by this
        cudaFuncGetAttributes(&kernel, fill);
        printf("%d ", kernel.ptxVersion * 10 == __CUDA_ARCH_LIST__);
        cublasCreate(&blas);
    #ifdef WITH_NVIDIAS
        if (count > 1) cublasStpttr(blas, CUBLAS_FILL_MODE_LOWER, 1, x, x + 1, 1);
    #endif
        cublasSasum(blas, 4, x, 1, &sum);
        printf("%g", sum);
    }""")
    build = "nvcc -arch=native -rdc=true main.cu twice.cu -lcublas -lcuda"
    # What the executor lacks links only to NVIDIA's cuBLAS, which cudacell's extras leave out.
    has_cublas = installed("CUDA runtime").with_name("libcublas.so").exists()
    build += " -DWITH_NVIDIAS" * has_cublas
    assert kernel.ok(f"!cd {tmp_path} && {build} && ./a.out").stdout == "1 1 12"
    if has_cublas and not ON_GPU:
        assert "support cublasStpttr" in kernel.fails(f"!{tmp_path}/a.out more").traceback
