#include <utility>
__global__ void k(int a, int b, std::strong_ordering* out) { *out = a <=> b; }
