#include <cassert>
#define NDEBUG
#include <cassert>
__global__ void k(int* x) {
  assert(undeclared > 0);
  x[1] = 2;
}
