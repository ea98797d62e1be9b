"""What the preprocessor asks the compilers. cells/compiler_facts.cells has the usual answers."""

import shutil

import pytest

from client import toolkit_without_programs

pytestmark = pytest.mark.sanitize

QUESTIONS = ["CUDART_VERSION", "__has_builtin(__builtin_trap)", "__has_include(<vector>)"]


def asking(condition):
    return f'#if {condition}\nprintf("yes");\n#else\nprintf("no");\n#endif'


@pytest.fixture
def watched_kernel(start_kernel, tmp_path):
    """Its g++ notes each run of the preprocessor in `asked`, and dies then while `die` exists."""
    script = tmp_path / "watched-g++"
    script.write_text(f"""#!/bin/sh
case "$*" in *" -E "*) echo >>'{tmp_path}/asked'; [ -e '{tmp_path}/die' ] && kill -9 $$;; esac
exec g++ "$@"
""")
    script.chmod(0o755)
    (tmp_path / "temporary").mkdir()
    environment = {"CUDACELL_CXX": script, "CUDACELL_CACHE_DIR": tmp_path / "cache"}
    return start_kernel(env=environment | {"TMPDIR": tmp_path / "temporary"})


def test_a_cell_that_asks_nothing_runs_no_preprocessor(watched_kernel, tmp_path):
    watched_kernel.ok(
        "#ifndef GUARD\n#define GUARD\n#include <stdio.h>\n#endif\n"
        '__global__ void k() { __syncthreads(); printf("%s", __FILE__); }\nk<<<1, 1>>>();'
    )
    assert not (tmp_path / "asked").exists()


def test_a_killed_compiler_gives_no_answer(watched_kernel, tmp_path):
    watched_kernel.ok(asking("defined(__NVCC__)"))
    (tmp_path / "die").touch()
    for question in QUESTIONS:
        assert "killed by SIGKILL" in watched_kernel.fails(asking(question)).traceback
    (tmp_path / "die").unlink()
    assert watched_kernel.ok(asking(" && ".join(QUESTIONS))).stdout == "yes"


def test_a_missing_temporary_folder_gives_no_answer(watched_kernel, tmp_path):
    (tmp_path / "temporary").rename(tmp_path / "away")
    for question in QUESTIONS:
        assert "temporary folder" in watched_kernel.fails(asking(question)).traceback
    (tmp_path / "temporary").mkdir()
    assert watched_kernel.ok(asking(" && ".join(QUESTIONS))).stdout == "yes"


def test_a_deleted_cache_folder_is_made_again(start_kernel, tmp_path):
    kernel = start_kernel(env={"CUDACELL_CACHE_DIR": tmp_path / "cache"})
    kernel.ok("1")
    (tmp_path / "cache").rename(tmp_path / "old")
    shutil.rmtree(tmp_path / "old", ignore_errors=True)
    kernel.ok("2")
    assert any(len(path.name) == 64 for path in (tmp_path / "cache").iterdir())


def test_nvrtc_answers_as_nvcc_does(start_kernel, tmp_path):
    code = """__global__ void k() {
#if defined(__CUDACC__) && defined(__NVCC__) && defined(__CUDACC_DEBUG__) && CUDART_VERSION
    printf("%d %d %d", __CUDA_ARCH__, __CUDA_ARCH_LIST__, __CUDACC_VER_MINOR__);
#endif
}
#ifndef __CUDA_ARCH__
k<<<1, 1>>>();
#endif"""
    outputs = []
    for environment in [{}, {"CUDA_HOME": toolkit_without_programs(tmp_path / "toolkit")}]:
        kernel = start_kernel(env=environment)
        kernel.ok("%options -G")
        outputs.append(kernel.ok(code).stdout)
    assert outputs[0] == outputs[1] != ""


def test_include_next_goes_on_to_the_next_folder(fresh_kernel, tmp_path):
    text = (
        "#if __has_include_next(<both.h>)\n#include_next <both.h>\n#endif\nint {}() {{ return 2; }}"
    )
    for folder in ["first", "second"]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "both.h").write_text(text.format(folder))
    fresh_kernel.ok("%options -Ifirst -Isecond")
    assert fresh_kernel.ok("#include <both.h>\nfirst() + second()").value == "4"
