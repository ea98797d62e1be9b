__device__ int d();
__global__ void k(int *p) { *p = d(); }
