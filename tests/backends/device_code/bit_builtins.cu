constexpr __host__ __device__ int Log2(unsigned x) { return 31 - __builtin_clz(x); }
static_assert(Log2(64) == 6 && __builtin_clzll(1) == 63 && __builtin_popcount(0xf1) == 5);
static_assert(__builtin_ctz(40) == 3 && __builtin_ffs(0) == 0 && __builtin_ctzll(1ull << 40) == 40);
struct S {
  char c;
  int i;
};
static_assert(__builtin_offsetof(S, i) == 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
__global__ void k(float* x, __UINT32_TYPE__* n, __SIZE_TYPE__ i, __uint64_t j, u_char c) {
  __builtin_memcpy(n + i, n + j, 4);
  x[c] = __builtin_fabsf(x[1]);
  __asm("mov.u32 %0, 1;" : "=r"(n[2]));
}
