#include <cstddef>
#include <cstring>
struct S {
  char c;
  double d;
};
static_assert(offsetof(S, d) == 8 && alignof(std::max_align_t) == 16 && sizeof(std::byte) == 1);
__global__ void k(float* x, unsigned* n) { std::memcpy(n, x, 4); }
