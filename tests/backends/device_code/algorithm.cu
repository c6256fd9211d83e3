#include <algorithm>
__global__ void k(int* x) { x[0] = std::min(x[1], x[2]) + std::max(x[3], x[4]); }
