#include <cstddef>
static_assert(std::to_integer<int>(~std::byte{0x0f} >> 1 ^ std::byte{1}) == 0x79);
__global__ void k(std::byte* x) { x[0] = x[1] | (x[2] << 1); }
