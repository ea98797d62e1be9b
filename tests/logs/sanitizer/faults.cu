// Makes the mistake that its argument names, for compute-sanitizer to find.
#include <cstdlib>
#include <string>

__global__ void store(int *cells, int offset) {
    cells[threadIdx.x + offset] = 1;
}

__global__ void race(int *cells) {
    __shared__ int last;
    last = threadIdx.x;
    cells[0] = *(volatile int *)&last;
}

__global__ void race_in_warp(int *cells) {
    __shared__ volatile int row[32];
    row[threadIdx.x] = threadIdx.x;
    cells[0] = row[threadIdx.x ^ 1];
}

__global__ void increment(int *cells) {
    cells[0]++;
}

__global__ void wrong_mask() {
    __syncwarp(1);
}

int main(int, char **argv) {
    std::string fault = argv[1];
    if (fault == "no_cuda") return 0;
    int *cells;
    cudaMalloc(&cells, sizeof *cells);
    if (fault == "none" || fault == "abort") store<<<1, 1>>>(cells, 0);
    if (fault == "overflow") store<<<1, 1>>>(cells, 1);
    if (fault == "overflows") store<<<1, 8>>>(cells, 1);
    if (fault == "race") race<<<1, 64>>>(cells);
    if (fault == "race_in_warp") race_in_warp<<<1, 32>>>(cells);
    if (fault == "uninitialized") increment<<<1, 1>>>(cells);
    if (fault == "wrong_mask") wrong_mask<<<1, 2>>>();
    cudaDeviceSynchronize();
    if (fault == "abort") abort();
}
