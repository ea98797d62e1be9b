// What record.c records. tests/unit/test_cupti.c expects the sizes and shapes that are written here.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int error = (call)) exit(fprintf(stderr, "%s returned %d\n", #call, error) != 0);      \
    } while (0)

enum { COUNT = 1 << 16, BLOCK = 256, MANAGED_BYTES = 2 << 20 };

__global__ void touch(char *bytes) {
    bytes[threadIdx.x] += 1;
}

extern "C" void traced_work() {
    char *device, *pinned, *managed, *pageable = (char *)calloc(1, 1 << 16);
    cudaStream_t stream;
    CHECK(cudaMalloc(&device, 1 << 16));
    CHECK(cudaMallocHost(&pinned, 1 << 16));
    CHECK(cudaMallocManaged(&managed, MANAGED_BYTES));
    CHECK(cudaStreamCreate(&stream));

    CHECK(cudaMemset(device, 0, 1000));
    CHECK(cudaMemcpy(device, pageable, 2000, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyAsync(device, pinned, 3000, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemcpy(pageable, device, 4000, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(pinned, device, 5000, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(device + 8192, device, 6000, cudaMemcpyDeviceToDevice));
    CHECK(cuMemsetD8((CUdeviceptr)device, 0, 7000));
    touch<<<dim3(2, 3, 4), dim3(8, 5, 6), 0, stream>>>(device);

    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    touch<<<7, 32, 0, stream>>>(device);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph));
    CHECK(cudaGraphLaunch(ready, stream));

    // Unchecked, as not every system can migrate.
    for (int i = 0; i < MANAGED_BYTES; i++)
        managed[i] = 1;
    cudaMemPrefetchAsync(managed, MANAGED_BYTES, {cudaMemLocationTypeDevice, 0}, 0, stream);
    cudaMemPrefetchAsync(managed, MANAGED_BYTES, {cudaMemLocationTypeHost, 0}, 0, stream);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(managed));
}

__global__ void multiply_add(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = fmaf(in[i], 3.0f, 1.0f);
}

__global__ void strided_doubles(double *out, const double *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[4 * i] + 1.0;
}

__global__ void conflicts_and_atomics(int *total) {
    __shared__ volatile int words[32 * BLOCK];
    words[32 * threadIdx.x] = threadIdx.x;
    __syncthreads();
    atomicAdd(total + threadIdx.x, words[32 * (BLOCK - 1 - threadIdx.x)]);
}

// Returns the kernel's name, or NULL when there are no more. The first call allocates.
extern "C" const char *counted_launch(int index) {
    static double *in, *out;
    if (!in) {
        CHECK(cudaMalloc(&in, 4 * COUNT * sizeof *in));
        CHECK(cudaMalloc(&out, COUNT * sizeof *out));
        CHECK(cudaMemset(in, 0, 4 * COUNT * sizeof *in));
    }
    switch (index) {
    case 0:
        multiply_add<<<COUNT / BLOCK, BLOCK>>>((float *)out, (float *)in);
        return "multiply_add";
    case 1: strided_doubles<<<COUNT / BLOCK, BLOCK>>>(out, in); return "strided_doubles";
    case 2:
        conflicts_and_atomics<<<COUNT / BLOCK, BLOCK>>>((int *)out);
        return "conflicts_and_atomics";
    default: return NULL;
    }
}
