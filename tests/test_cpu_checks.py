"""The bugs that the CPU executor finds, and the correct programs that it must leave alone."""

import re

import pytest

pytestmark = [pytest.mark.cpu, pytest.mark.sanitize]

# A report must name the line that ends in the kernel's name.
DEFINITIONS = r"""
__device__ int table[4];
__constant__ int fixed[4];
__global__ void poke(int *to, int index) {
    if (blockIdx.x == 1 && threadIdx.y == 2) to[index] = 1; // poke
}
__global__ void peek(const char *from, int *to) { *to = *(const int *)from; } // peek
__global__ void peek4(const int4 *from, int *to) {
    int4 v = *from; // peek4
    *to = v.x + v.y + v.z + v.w;
}
__global__ void off_by_one(int *to, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) atomicAdd(&to[i], 1); // off_by_one
}
__global__ void past_table(int index) { table[index] = 1; } // past_table
__global__ void overwrite(int *to, int which) { *(which ? to : fixed) = 1; } // overwrite
__global__ void past_shared(int *to, int shift) {
    __shared__ int first[32], second[32];
    second[threadIdx.x] = shift;
    first[(int)threadIdx.x + shift] = 1; // past_shared
    __syncthreads();
    to[threadIdx.x] = first[31 - threadIdx.x] + second[31 - threadIdx.x];
}
template <class T> __global__ void window(int *to, int shift) {
    __shared__ T row[34];
    for (int i = threadIdx.x; i < 34; i += 32) row[i] = i;
    __syncthreads();
    const T *at = row + (int)threadIdx.x + shift;
    to[threadIdx.x] = at[0] + 2 * at[-1] + 3 * at[1]; // window
}
__global__ void past_dynamic() {
    extern __shared__ int values[];
    values[threadIdx.x] = 1; // past_dynamic
}
__global__ void past_local(int *to, int index) {
    int own[8];
    for (int i = 0; i < 8; i++) own[i] = to[i];
    *to = own[index]; // past_local
}
__device__ int *volatile block_on_heap;
__global__ void heap(int index, bool early) {
    block_on_heap = (int *)malloc(24);
    if (early) free(block_on_heap);
    block_on_heap[index] = 1; // heap
}
__global__ void free_twice() {
    block_on_heap = (int *)malloc(8);
    free(block_on_heap);
    free(block_on_heap); // free_twice
}
__global__ void deadlock(int *to) {
    if (threadIdx.x < 16) *to = __shfl_down_sync(0xffffffff, *to, 1); // deadlock
    __syncthreads();
}
__global__ void too_few() { asm volatile("bar.sync 1, 96;"); } // too_few
__device__ int forever(int n) { return n < 0 ? 0 : forever(n + 1) * 3 + table[n % 4]; } // recurse
__global__ void recurse(int *to) { *to = forever(*to & 1); }
__global__ void call(int (*function)(), int *to) { *to = function(); } // call
__global__ void trap() { __trap(); } // trap
__global__ void lacking(int *to, bool reached) {
    if (reached) asm volatile("vmad.u32.u32.u32 %0, 1, 2, 3;" : "=r"(*to)); // lacking
}
__global__ void check(int limit) { assert(threadIdx.x < limit); } // check
__global__ void spin(volatile int *flag) { while (!*flag) {} }

__global__ void reverse(int *to, int barrier) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x;
    if (barrier == 1) __syncwarp();
    if (barrier == 2) __syncthreads();
    to[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x]; // reverse
}
__global__ void shift(int *to, bool second_barrier) {
    __shared__ int tile[64];
    for (int round = 0; round < 2; round++) {
        tile[threadIdx.x] = round + threadIdx.x; // shift
        __syncthreads();
        to[threadIdx.x] += tile[(threadIdx.x + 32) % 64];
        if (second_barrier) __syncthreads();
    }
}
__global__ void tally(int *to, bool cleared) {
    __shared__ int count, seen;
    if (cleared && threadIdx.x == 0) count = 0;
    __syncthreads();
    atomicAdd(&count, 1); // tally
    seen = 1;
    __syncthreads();
    *to = count + seen;
}
__global__ void copy(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; } // copy
__global__ void skewed(char *bytes, bool atomic) {
    int *at = (int *)(bytes + 4 * threadIdx.x + threadIdx.x / 48);
    if (atomic) atomicAdd(at, 0); else *at = 0; // skewed
}

int *ints, *freed, *managed, on_host[100];
cudaMalloc(&ints, 400);
cudaMemset(ints, 0, 400);
cudaMalloc(&freed, 400);
cudaFree(freed);
cudaMallocManaged(&managed, 400);
dim3 column(1, 4);
"""


@pytest.fixture(scope="module")
def place(module_kernel):
    """Where each marked line is, as a report writes it."""
    cell = module_kernel.ok(DEFINITIONS).reply["execution_count"]
    marks = (re.search(r"// (\w+)$", line) for line in DEFINITIONS.split("\n"))
    return {mark[1]: f"In[{cell}]:{number}" for number, mark in enumerate(marks, 1) if mark}


@pytest.mark.usefixtures("place")
@pytest.mark.parametrize("element", ["float", "double"])
def test_loads_may_reach_both_ends_of_a_shared_array(kernel, element):
    result = kernel.ok(f"""window<{element}><<<1, 32>>>(managed, 1);
        cudaDeviceSynchronize();
        for (int i = 0; i < 32; i++) printf("%d ", managed[i]);""")
    assert result.stdout.split() == [str(6 * i + 7) for i in range(32)]


def assert_reported(kernel, place, cell, *phrases):
    name = re.findall(r"(\w+)(?:<\w+>)?<<<", cell)[-1]
    report = kernel.fails(cell).traceback
    assert re.match(rf"CudaError: {name}\b", report)
    assert re.search(rf"^{re.escape(place[name])} \| .*// {name}$", report, re.MULTILINE)
    for phrase in phrases:
        assert phrase in report


FAULTS = {
    "poke<<<2, column>>>(ints, 100);": (
        "block (1, 0, 0), thread (0, 2, 0)",
        "wrote element 100 of ints, which has 100 ints",
    ),
    "poke<<<2, column>>>(ints, -1);": ("element -1 of ints",),
    "poke<<<2, column>>>(managed, 1100);": ("element 1100 of managed, which has 100 ints",),
    "poke<<<2, column>>>(freed, 3);": ("element 3 of freed", "already freed"),
    "poke<<<2, column>>>(nullptr, 3);": ("at offset 12 from a null pointer",),
    "poke<<<2, column>>>(on_host, 3);": ("host memory", "cudaMalloc"),
    "peek<<<1, 1>>>((char *)ints + 2, ints);": ("read 4 bytes at offset 2", "misaligned"),
    "peek4<<<1, 32>>>((int4 *)(ints + 1), ints);": ("a multiple of 16",),
    "off_by_one<<<2, 64>>>(ints, 100);": ("block (1, 0, 0), thread (36, 0, 0)", "atomically"),
    # Only the last half warp is wrong, after others have used the allocation well.
    "copy<<<1, 96>>>(ints + 5, managed);": ("thread (95, 0, 0)", "read element 100 of ints"),
    "copy<<<1, 96>>>(managed, ints + 5);": ("thread (95, 0, 0)", "wrote element 100 of ints"),
    "skewed<<<1, 64>>>((char *)ints, false);": ("thread (48, 0, 0)", "misaligned"),
    "skewed<<<1, 64>>>((char *)ints, true);": ("thread (48, 0, 0)", "misaligned"),
    "past_table<<<1, 1>>>(4);": ("element 4 of table, which has 4 ints",),
    "overwrite<<<1, 1>>>(ints, 0);": ("element 0 of fixed", "can only read"),
    "past_shared<<<1, 32>>>(ints, 1);": ("thread (31, 0, 0)", "32 of first, which has 32 ints"),
    "past_shared<<<1, 32>>>(ints, -2);": ("element -2 of first",),
    # The first of several loads from one register is valid.
    "window<float><<<1, 32>>>(ints, 0);": ("thread (0, 0, 0)", "-1 of row, which has 34 floats"),
    "window<double><<<1, 32>>>(ints, 2);": ("thread (31, 0, 0)", "34 of row, which has 34 doubles"),
    "past_dynamic<<<1, 32, 32>>>();": (
        "thread (8, 0, 0)",
        "8 of values, which has 8 ints",
        "third",
    ),
    "past_local<<<1, 1>>>(ints, 8);": ("offset 32", "local variables"),
    "heap<<<1, 1>>>(6, false);": ("just past the end of a 24-byte device malloc",),
    "heap<<<1, 1>>>(0, true);": ("already freed",),
    "free_twice<<<1, 1>>>();": ("freed a pointer", "already freed"),
    "deadlock<<<1, 64>>>(ints);": ("never complete", "16 threads", "48 threads", "__syncthreads"),
    "too_few<<<1, 64>>>();": ("never complete", "barrier 1, for 96 threads"),
    "recurse<<<1, 1>>>(ints);": ("overflowed", "cudaLimitStackSize"),
    "call<<<1, 1>>>(rand, ints);": ("no device function",),
    "trap<<<1, 1>>>();": ("trap instruction",),
    "lacking<<<1, 1>>>(ints, true);": ("doesn't support", "`vmad.u32.u32.u32`"),
    "check<<<1, 4>>>(3);": ("thread (3, 0, 0)", "`threadIdx.x < limit` failed"),
}


@pytest.mark.parametrize("launch", FAULTS)
def test_a_fault_is_reported_with_its_place(kernel, place, launch):
    assert_reported(kernel, place, launch, *FAULTS[launch])


@pytest.mark.usefixtures("place")
def test_accesses_up_to_the_edge_pass(kernel):
    result = kernel.ok("""
        poke<<<2, column>>>(managed, 99);
        past_table<<<1, 1>>>(3);
        past_shared<<<1, 32>>>(ints, 0);
        past_dynamic<<<1, 32, 128>>>();
        past_local<<<1, 1>>>(ints, 7);
        heap<<<1, 1>>>(5, false);
        lacking<<<1, 1>>>(ints, false);
        cudaDeviceSynchronize();
        managed[99]
    """)
    assert result.value == "1"


@pytest.mark.usefixtures("place")
def test_a_kernel_that_never_ends_is_interrupted(kernel):
    cell = 'managed[0] = 0; spin<<<1000, 256>>>(managed); puts("launched"); fflush(stdout);'
    assert "Interrupted" in kernel.fails(cell, interrupt_after="launched").traceback
    assert (
        kernel.ok("poke<<<2, column>>>(managed, 0); cudaDeviceSynchronize(); *managed").value == "1"
    )


RACES = {
    "reverse<<<1, 64>>>(ints, 0);": ("race in shared memory", "of tile", "no __syncthreads()"),
    "reverse<<<1, 64>>>(ints, 1);": ("race in shared memory",),
    "reverse<<<1, 32>>>(ints, 0);": ("Thread (31, 0, 0) wrote", "__syncwarp()"),
    "shift<<<1, 64>>>(ints, false);": ("race in shared memory",),
}


@pytest.mark.parametrize("launch", RACES)
def test_racecheck_finds_a_missing_barrier(kernel, place, launch):
    assert_reported(kernel, place, f"%%sanitize racecheck\n{launch}", *RACES[launch])


@pytest.mark.usefixtures("place")
def test_racecheck_passes_ordered_accesses_and_ends_with_its_cell(kernel):
    kernel.ok("""%%sanitize racecheck
        reverse<<<3, 64>>>(ints, 2);
        reverse<<<3, 32>>>(ints, 1);
        shift<<<1, 64>>>(ints, true);
        tally<<<3, 64>>>(ints, true);
    """)
    kernel.ok("reverse<<<1, 64>>>(ints, 0);")


def test_initcheck_finds_unwritten_memory(kernel, place):
    kernel.ok("int *fresh; cudaMalloc(&fresh, 400); cudaMemset(fresh, 0, 40);")
    cell = "%%sanitize initcheck\ncopy<<<1, 5>>>(ints, fresh + 20);\n"
    kernel.ok(cell + "copy<<<1, 10>>>(fresh, ints); copy<<<1, 5>>>(fresh + 20, ints);")
    phrases = ("uninitialised", "thread (10, 0, 0)", "element 10 of fresh")
    assert_reported(kernel, place, cell + "copy<<<1, 11>>>(fresh, ints);", *phrases)
    assert_reported(kernel, place, cell + "tally<<<1, 64>>>(ints, false);", "count,")


def test_a_kernels_malloc_runs_out_and_recovers(kernel):
    result = kernel.ok(r"""
        __global__ void exhaust() {
            void *volatile blocks[3];
            for (int round = 0; round < 2; round++) {
                for (auto &block : blocks) block = malloc(3 << 20);
                for (auto &block : blocks) printf("%d", block != nullptr), free(block);
            }
        }
        exhaust<<<1, 1>>>();
    """)
    assert result.stdout == "110110"


def test_a_debug_build_names_the_users_line_too(fresh_kernel):
    fresh_kernel.ok("%options -G")
    cell = """__global__ void add(int *to) {
        atomicAdd(to, __shfl_xor_sync(0xffffffff, 1, 1));
    }
    add<<<1, 32>>>(nullptr);"""
    assert "\nIn[2]:2 | atomicAdd(to, " in fresh_kernel.fails(cell).traceback
