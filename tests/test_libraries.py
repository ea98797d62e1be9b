"""Real libraries, as Debian packs them. tests/cells/library_*.cells has the mechanisms."""

import re
from pathlib import Path

import pytest

from reports import shown


def needs(folder):
    missing = not Path("/usr/include", folder).is_dir()
    return pytest.mark.skipif(missing, reason=f"/usr/include/{folder} is not installed")


@needs("eigen3")
def test_eigen(fresh_kernel):
    result = fresh_kernel.ok("""%options -I/usr/include/eigen3
#include <Eigen/Dense>
using namespace Eigen;
struct Body { EIGEN_MAKE_ALIGNED_OPERATOR_NEW Matrix2d m; };
Body body;
body.m << 1, 2, 3, 4;
__global__ void show(double x) { printf("%g\\n", x); }
show<<<1, 1>>>(body.m.determinant());""")
    assert (result.stdout, result.notes) == ("-2\n", "")
    assert fresh_kernel.ok("body.m.trace()").value == "5"


@needs("nlohmann")
def test_json(fresh_kernel):
    fresh_kernel.ok("""#include "nlohmann/json.hpp"
struct Point { int x; std::string name; };
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Point, x, name)
nlohmann::json saved = Point{1, "a"};""")
    assert fresh_kernel.ok('saved["x"] = 5;\nsaved.get<Point>().x').value == "5"
    hook = "void to_json(nlohmann::json &j, const float2 &p) { j = p.%s; }"
    fresh_kernel.ok(hook % "x", cell_id="hook")
    fresh_kernel.ok("float through_json() { return nlohmann::json(float2{1, 2}); }")
    fresh_kernel.ok(hook % "y", cell_id="hook")
    assert fresh_kernel.ok("(int)through_json()").value == "2"


@needs("doctest")
def test_doctest_brings_main(fresh_kernel):
    failure = fresh_kernel.fails("""%options -I/usr/include/doctest -O0
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "doctest.h"
__global__ void store(int *p) { *p = 3; }
TEST_CASE("a kernel") {
    int *p;
    cudaMallocManaged(&p, sizeof *p);
    store<<<1, 1>>>(p);
    cudaDeviceSynchronize();
    CHECK(*p == 3);
    CHECK(*p == 4);
}""")
    assert "assertions: 2 | 1 passed | 1 failed" in failure.stdout
    assert failure.notes == ""


@needs("fmt")
@needs("glm")
def test_fmt_and_glm_in_a_program(fresh_kernel):
    result = fresh_kernel.ok("""%options -lfmt
#include <fmt/core.h>
#include <glm/glm.hpp>
__global__ void measure(glm::vec3 v, float *length) { *length = glm::length(v); }
int main() {
    float *length;
    cudaMallocManaged(&length, sizeof *length);
    measure<<<1, 1>>>({1, 2, 2}, length);
    cudaDeviceSynchronize();
    fmt::print("{:.1f}\\n", *length);
}""")
    assert result.stdout == "3.0\n"


def test_a_thrust_vector_outlasts_a_sweeps_fault(start_kernel):
    kernel = start_kernel({"CUDACELL_FATAL_FAULTS": "1"})
    kernel.ok("""#include <thrust/device_vector.h>
        __global__ void read(const int *p) { if (*p != 7) __trap(); }
        thrust::device_vector<int> v(3, 7);""")
    result = kernel.ok(
        "%benchmark -n 2 --no-plot --sweep V=0..2 read<<<1, 1>>>(V == 1 ? 0 : v.data().get());"
    )
    assert re.search(r"^0 .*\n1 .*read.*\n2 .*[µm]s", shown(result), re.MULTILINE)
    assert not result.stderr
    after = "{ auto other = v; other[0] = 1; v.swap(other); v = other; v.reserve(99); } v[0] + v[2]"
    assert kernel.ok(after).value == "14"


def test_edits_of_a_header_whose_name_is_made_by_macros(start_kernel, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/made.h").write_text("""#define MADE_TEXT(x) #x
#define MADE_NAME(stem) MADE_TEXT(stem##_part.inc)
#ifdef __CUDA_ARCH__
#include MADE_NAME(device)
#else
#include MADE_NAME(host)
#endif
namespace made { __host__ __device__ inline int value() { return part; } }
""")

    def write(side, number):
        text = f"constexpr int part = {number};\n#define PART_IS_ODD {number % 2}\n"
        (tmp_path / f"lib/{side}_part.inc").write_text(text)

    def start():
        kernel = start_kernel()
        kernel.ok("""%options -isystem lib
#include <made.h>
__global__ void show() { printf("%d", made::value()); }""")
        return kernel

    odd = '#if PART_IS_ODD\nputs("odd");\n#else\nputs("even");\n#endif'
    write("device", 1)
    write("host", 1)
    kernel = start()
    assert kernel.ok("show<<<1, 1>>>();").stdout == "1"
    write("device", 2)
    assert kernel.ok("show<<<1, 1>>>();").stdout == "2"
    assert kernel.ok(odd).stdout == "odd\n"
    write("host", 2)
    assert kernel.ok(odd).stdout == "even\n"

    # All comes from the cache here, and the headers must still be watched.
    kernel = start()
    write("device", 4)
    assert kernel.ok("show<<<1, 1>>>();").stdout == "4"


def test_an_archive_in_a_folder_of_the_linkers_own(start_kernel, tmp_path):
    kernel = start_kernel(env={"LIBRARY_PATH": tmp_path})
    kernel.run(f"""%%bash
echo 'int next_id() {{ static int n; return ++n; }}' | g++ -c -fPIC -xc++ - -o id.o
ar rc {tmp_path}/libid.a id.o""")
    kernel.run("%options -lid\nint next_id();")
    assert [kernel.run("next_id()").value for _ in range(2)] == ["1", "2"]
