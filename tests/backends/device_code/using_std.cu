#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <utility>
using namespace std;
static_assert(to_integer<int>(byte{3} << 1) == 6);
__global__ void k(float* x, int64_t* n, size_t i) {
  x[0] = sqrt(x[1]) + abs(x[2]) + max(x[3], x[4]);
  n[i] = min(n[1], n[2]);
}
