#include <cmath>
__global__ void k(float* x, double* y, int n) {
  x[0] =
      std::sqrt(x[1]) + std::exp(x[2]) + std::fmax(x[3], 1.0f) + std::abs(x[4]) + std::floor(x[5]);
  y[0] = std::sqrt(n) + std::fma(y[1], y[2], y[3]) + std::fmin(x[0], 2.0);
  x[9] = std::pow(x[10], n);
  x[6] = std::isnan(x[7]) || std::isinf(y[4]) || std::signbit(x[8]);
}
