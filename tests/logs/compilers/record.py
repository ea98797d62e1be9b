"""Records the logs in this folder again, from g++, NVRTC and nvcc. Needs no GPU.

Each case gives NAME.cu, as the compiler saw it, and a log NAME.COMPILER.log for each compiler.
tests/unit/test_diagnostics.c says what must be read from them.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
FIND_CUDA = [sys.executable, HERE.parents[2] / "src/find_cuda.py"]
CUDA = Path(subprocess.check_output(FIND_CUDA, text=True).strip())

# The flags of src/compile that change what is said, and how.
PLAIN = ["-fdiagnostics-plain-output", "-fdiagnostics-column-unit=byte"]
GXX = ["g++", "-xc++", "-std=gnu++17", "-O2", "-Wunused-variable", *PLAIN]
NVCC = [CUDA / "bin/nvcc", "-std=c++17", "-arch=sm_80", *(f"-Xcompiler={flag}" for flag in PLAIN)]
NVRTC = ["-std=c++17", "-arch=sm_80", "-default-device"]  # so that one text serves all three


def run(*command):
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, env=environment, capture_output=True, text=True).stderr


def gxx(source, *flags):
    Path("cell.cu").write_text(source)
    return run(*GXX, *flags, "-c", "cell.cu")


def nvcc(source):
    Path("cell.cu").write_text(source)
    return run(*NVCC, "-c", "cell.cu")


def nvrtc(source, *extra):
    library = ctypes.CDLL(str(next(CUDA.glob("lib*/libnvrtc.so.13"))))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    flags = [flag.encode() for flag in (*NVRTC, *extra)]
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"generated", 0, None, None)
    library.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    library.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    library.nvrtcGetProgramLog(program, log)
    return log.value.decode()


def gxx_cut_pch(source):
    Path("cut.h").write_text("#include <stdio.h>\n")
    run(*GXX, "-xc++-header", "cut.h")
    os.truncate("cut.h.gch", os.path.getsize("cut.h.gch") // 2)
    return gxx(source, "-include", "cut.h")


def gxx_lost_pch(source):
    return gxx(source, "-include", "lost.h")


def nvrtc_lost_pch(source):
    Path("any.h").write_text("struct Any {};\n")
    return nvrtc(f'#include "any.h"\n{source}', "-I.", "--pch", "--pch-dir=lost")


ALL = (gxx, nvrtc, nvcc)
CASES = {
    "syntax": ("int a = 1\nint b;", ALL),
    "missing_file": ("#include <absent.h>", ALL),
    "undeclared": ("int a = 1 + nothing;", ALL),
    "conflict": ("namespace n { int a; }\nint a;\nusing n::a;", ALL),
    "host_calls_device": (
        '__attribute__((error("cudacell: device only"), noipa)) int d() { return 0; }\n'
        "int h() { return d(); }",
        [gxx],
    ),
    "undefined_on_device": (
        "__device__ int d();\n__global__ void k(int *p) { *p = d(); }",
        (nvrtc, nvcc),
    ),
    "split": ("namespace cub {}\ncub::BlockScan<int, 32> scan;", [gxx]),
    "cube": ("struct cube {} weakest;\nint scuba = weakest.side;", ALL),
    "already_done": ("int a = already_done;", [gxx]),
    "run_time_size": ("void f(int n) { static int a[n]; a[0] = 1; }", [gxx]),
    "device_properties": ("struct cudaDeviceProp {} p;\nint rate = p.clockRate;", [gxx]),
    "generated_code": ("void f() { int cudacell_unused; }", [gxx]),
    "missing_return": ("int f() {}", (gxx, nvcc)),
    "precompiled": ("int a;", (gxx_cut_pch, gxx_lost_pch, nvrtc_lost_pch)),
    "in_template": (
        '#line 1 "library.h"\ntemplate <class T> int get(T t) { return t.value; }\n'
        '#line 4 "In[1]"\nint a = get(1);',
        ALL,
    ),
    "wide_characters": ('const char *s = "éééééééé", *t = nothing, *u = s;', ALL),
}


def main():
    for old in [*HERE.glob("*.log"), *HERE.glob("*.cu")]:
        old.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, (code, compilers) in CASES.items():
            (HERE / f"{name}.cu").write_text(f"{code}\n")
            for compiler in compilers:
                log = compiler(f'#line 1 "In[1]"\n{code}\n')
                (HERE / f"{name}.{compiler.__name__}.log").write_text(log)
    versions = run("g++", "-v").splitlines()[-1].strip()
    release = subprocess.check_output([NVCC[0], "--version"], text=True).splitlines()[-2]
    (HERE / "recorded_with.txt").write_text(f"{versions}\n{release}\n")


if __name__ == "__main__":
    main()
