#include <cuda.h>
#include <cuda_runtime.h>
static_assert(sizeof(CUtensorMap) == 128);
__global__ void k(const __grid_constant__ CUtensorMap map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}
