__global__ void k(unsigned* __restrict x) {
  __asm__ __volatile__("mov.u32 %0, %%laneid;" : "=r"(x[0]));
  if (__builtin_expect(x[1], 0)) x[2] = 1;
}
