#include <cinttypes>
#include <cstdio>
#include <cstdlib>
__global__ void k(int64_t n) { std::printf("%" PRId64 " %d\n", n, std::abs((int)n)); }
