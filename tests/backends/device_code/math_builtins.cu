#include <type_traits>
static_assert(std::is_same_v<decltype(__builtin_sqrt(1.0f)), double>);
static_assert(std::is_same_v<decltype(__builtin_sqrtf(1.0)), float>);
static_assert(std::is_same_v<decltype(__builtin_pow(1.0f, 1.0f)), double>);
static_assert(std::is_same_v<decltype(__builtin_abs(1L)), int>);
__global__ void single(float* x) {
  x[0] = __builtin_fmaf(__builtin_sqrtf(x[1]), __builtin_expf(x[2]), __builtin_logf(x[3]));
  x[4] = __builtin_fmaxf(__builtin_floorf(x[5]), __builtin_tanhf(x[6]));
}
__global__ void twice(const float* x, double* y, int* n) {
  y[0] = __builtin_fma(x[0], x[1], __builtin_sqrt(x[2]));
  y[1] = __builtin_ldexp(x[3], __builtin_abs(n[0]));
}
