#define NDEBUG
#include <cassert>
__global__ void k(int* x) {
  assert(x[0] > 0);
  x[1] = 2;
}
