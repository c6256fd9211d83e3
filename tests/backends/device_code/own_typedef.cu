typedef unsigned long long uint64_t;
__global__ void k(uint64_t* x, u_int32_t n) { x[0] = (uint)n; }
