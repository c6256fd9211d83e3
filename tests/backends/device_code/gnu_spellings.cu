#include <type_traits>
__global__ void k(unsigned* __restrict x) {
  __asm__ __volatile__("mov.u32 %0, %%laneid;" : "=r"(x[0]));
  __typeof__(x[3]) copy = x[3];
  x[4] = __float_as_uint(-__builtin_inff()) + copy;
  if (__builtin_expect(x[1], 0)) x[2] = 1;
}
