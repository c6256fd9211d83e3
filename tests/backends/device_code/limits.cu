#include <climits>
#include <limits>
static_assert(std::numeric_limits<long>::max() == LONG_MAX && UCHAR_MAX == 255);
static_assert(std::numeric_limits<float>::max() == __FLT_MAX__);
__global__ void k(float* x) {
  x[0] = std::numeric_limits<float>::infinity();
  x[1] = std::numeric_limits<float>::lowest();
}
