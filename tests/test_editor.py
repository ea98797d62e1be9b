"""Completion and inspection. In these cases a ‸ marks the cursor, which is otherwise at the end."""

import random

import pytest

DEFINITIONS = """#define TILE 16
struct Base { int tag; };
struct Particle : Base {
    float3 position, velocity;
    float mass() const { int hidden = 1; return hidden; }
};
typedef struct { int rows, columns; } Shape;
enum Colour { crimson, cyan };
enum class Mode { fast, exact };
namespace physics { constexpr float gravity = 9.8f; }
__global__ void advance(Particle *all, float dt) {}
template <int N> __global__ void reduce(float *out) {}
Particle swarm[4], *leader = swarm;
std::vector<Particle> crowd(2);
Shape shape;
cudaDeviceProp prop;
int größe = 1;
"""


@pytest.fixture(scope="module")
def editor(module_kernel):
    for name in ("data/sample.cu", "data/.hidden", "my file.cu", "mine.cuh"):
        path = module_kernel.directory / name
        path.parent.mkdir(exist_ok=True)
        path.touch()
    module_kernel.ok(DEFINITIONS)
    return module_kernel


def at_cursor(code):
    return code.replace("‸", ""), code.index("‸") if "‸" in code else len(code)


def matches(editor, code):
    return editor.complete(*at_cursor(code))["matches"]


PARTICLE = ["mass", "position", "tag", "velocity"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("adva", ["advance"]),
        ("TIL", ["TILE"]),
        ("crim", ["crimson"]),
        ("int a = grö", ["größe"]),
        ("hidd", []),
        ("Mode::", ["exact", "fast"]),
        ("physics::", ["gravity"]),
        ("leader->", PARTICLE),
        ("swarm[f(1)].", PARTICLE),
        ("crowd[0].", PARTICLE),
        ("(*leader).position.", ["x", "y", "z"]),
        ("crowd.pu", ["push_back"]),
        ("shape.", ["columns", "rows"]),
        ("prop.multiProc", ["multiProcessorCount"]),
        ("unknown.", []),
        ("int i = threadIdx.", ["x", "y", "z"]),
        ("int2 pair;\npair.", ["x", "y"]),
        ("dim3 grid(4, 4); grid.", ["x", "y", "z"]),
        ("cudaMemcpyHostToD", ["cudaMemcpyHostToDevice"]),
        ("cudaStreamNonB", ["cudaStreamNonBlocking"]),
        ("cudaMallocMan‸(&x)", ["cudaMallocManaged"]),
        ("__shfl_down_", ["__shfl_down_sync"]),
        ("__syncw", ["__syncwarp"]),
        ("__glo", ["__global__"]),
        ("make_float3", ["make_float3"]),
        ("nvtxRangePo", ["nvtxRangePop"]),
        ("cudacell::hi", ["histogram"]),
        ("histog", []),
        ('puts("adva', []),
        # Names of the cell itself.
        ("int zeta, *zebra;\nze", ["zebra", "zeta"]),
        ("int zet", []),
        ("#define ZONE 1\nZO", ["ZONE"]),
        ("void f(int zone) { for (int zip = 0; z", ["zip", "zone"]),
        ("void f(int zone) { int zip; }\nz", []),
        ("z‸\nvoid zap(int zone);", ["zap"]),
        ("void k(const Particle *__restrict__ p) {\n  if (p[0].‸\n}", PARTICLE),
        ("void k(Shape leader) { leader.", ["columns", "rows"]),
        ("struct S { int zed; int f() { return this->z‸; } };", ["zed"]),
        ("using P = Particle;\nauto p = P{};\np.", PARTICLE),
        # Magics and paths.
        ("%bench", ["benchmark"]),
        ("%%cuda_g", ["cuda_group_save"]),
        ("f();\n%cuda_g", ["cuda_group_delete", "cuda_group_run"]),
        ("int a = 7\n%bench", []),
        ("%benchmark --sw", ["--sweep"]),
        ("%benchmark -n 5 adva", ["advance"]),
        ("%%benchmark\nadva", ["advance"]),
        ("%options --use", ["--use_fast_math"]),
        ("%%sanitize r", ["racecheck"]),
        ("%%cuda -p -l n", ["ncu", "nsys"]),
        ("%ptx redu", ["reduce"]),
        ("%run da", ["data/"]),
        ("%load data/", ["data/sample.cu"]),
        ("%run my", ["my\\ file.cu"]),
        ('%%writefile "my f', ["my file.cu"]),
        ("%export da", ["data/"]),
        ("%export a.cu redu", ["reduce"]),
        ("%cd ", ["data/"]),
        ("%profile --json=da", ["data/"]),
        ("!cat my\\ f", ["my\\ file.cu"]),
        ("%%bash\nls data/.h", ["data/.hidden"]),
        ('#include "mi‸"', ["mine.cuh"]),
        ("#include <cuda_fp16.h", ["cuda_fp16.h", "cuda_fp16.hpp"]),
    ],
)
def test_completion(editor, code, expected):
    assert matches(editor, code) == expected


@pytest.mark.parametrize(
    ("code", "completed", "badge"),
    [
        ("/* é😀 */ f(swar", "/* é😀 */ f(swarm", "variable"),
        ("cudaMemGetInf", "cudaMemGetInfo", "function"),
        ("cudaMemcpyPeerA", "cudaMemcpyPeerAsync", "function"),
        ("Partic", "Particle", "class"),
        ("cudaSucc", "cudaSuccess", "constant"),
        ("constex", "constexpr", "keyword"),
        ("%%writef", "%%writefile", "magic"),
        ("%run data/s", "%run data/sample.cu", "path"),
    ],
)
def test_a_match_has_its_place_and_badge(editor, code, completed, badge):
    [match] = editor.complete(code)["metadata"]["_jupyter_types_experimental"]
    assert code[: match["start"]] + match["text"] + code[match["end"] :] == completed
    assert match["type"] == badge


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("cudaMal‸loc", ["cudaError_t cudaMalloc(void **devPtr, size_t size)", "Allocate memory"]),
        ("cudaMemcpyAsync(a, f(b), ", ["cudaStream_t stream = 0)", "count Size in bytes to copy"]),
        ("cudaFree(lead‸er);", ["cudaFree(void *devPtr)", "Particle* leader"]),
        ("advance<<<dim3(1), 2>>>(swarm, ", ["void advance(Particle *all, float dt)", "In[1]"]),
        ("reduce<8><<<1, 1>>>(", ["template <int N> __global__ void reduce(float *out)"]),
        ("atomicAdd(", ["float atomicAdd(float *address, float val)\n", "the old value"]),
        ("__expf", ["float __expf(float x)\n", "exponential"]),
        ("fmaxf(", ["float fmaxf(float x, float y)", "maximum"]),
        ("cublasSgemm(", ["cublasSgemm_v2(cublasHandle_t handle"]),
        ("threadIdx", ["uint3 threadIdx", "within its block"]),
        ("prop.warpSize", ["int warpSize", "Warp size in threads"]),
        ("cudaErrorMemoryAllocation", ["= 2", "unable to allocate"]),
        ("TILE", ["#define TILE 16"]),
        ("cudacell::image(", ["image(values, width, height", "heat map"]),
        ("double twice(double x);\ntwice(", ["double twice(double x)"]),
        ("%benchmark --cold", ["%benchmark [OPTIONS]", "--sweep"]),
        ("%time advance", ["void advance("]),
    ],
)
def test_inspection(editor, code, parts):
    text = editor.inspect(*at_cursor(code))
    assert [part for part in parts if part not in text] == [], text


@pytest.mark.parametrize("code", ["", "nothing", "if (", "f(x); ", "shape.nothing"])
def test_nothing_is_made_up(editor, code):
    assert editor.inspect(code) is None


@pytest.mark.parametrize("cell", ["cudaMalloc?", "?advance", " cudacell::plot??\n", "shape.rows?"])
def test_a_question_pages_the_same(editor, cell):
    [payload] = editor.ok(cell).payloads
    assert payload["data"]["text/plain"] == editor.inspect(cell.strip("? \n"))


def test_a_question_about_nothing_fails(editor):
    assert editor.fails("nothing?").evalue == "nothing is known of 'nothing'"


def test_any_text_and_cursor_get_an_answer(editor):
    chance = random.Random(1)
    pieces = [*"(){}[]<>;,.:%!#\"'\\\n\r \0*&=?~/é😀", "::", "->", "<<<", ">>>", "%%", "/*", 'R"']
    pieces += ["struct ", "enum ", "typedef ", "namespace ", "leader", "%run ", "#include "]
    cases = ["".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(300)]
    cases += ["(" * 100_000, "a." * 100_000, "a " * 100_000, "{" * 100_000, "x" * 1_000_000]
    for code in cases:
        cursor = chance.choice([len(code), chance.randrange(len(code) + 1)])
        reply = editor.complete(code, cursor)
        assert 0 <= reply["cursor_start"] <= reply["cursor_end"] == cursor
        assert editor.request("inspect_request", code=code, cursor_pos=cursor)["status"] == "ok"
