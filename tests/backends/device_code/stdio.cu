#include <cinttypes>
#include <cstdio>
#include <cstdlib>
static_assert(sizeof(PRIdFAST32) == 3 && sizeof(PRIuLEAST8) == 2);
__global__ void k(int64_t n) { std::printf("%" PRId64 " %d\n", n, std::abs((int)n)); }
