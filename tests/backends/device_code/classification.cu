#include <cmath>
__global__ void k(float* x, int* n) {
  n[0] = std::isnan(n[1]) + std::isfinite(n[2]);
  x[0] = std::fma(x[1], 2, x[2]);
}
