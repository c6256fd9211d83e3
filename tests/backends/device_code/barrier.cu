#include <cuda.h>
#include <cuda/barrier>
__global__ void k(uint32_t* x, const __grid_constant__ CUtensorMap map) {
  auto& barrier = *reinterpret_cast<cuda::barrier<cuda::thread_scope_block>*>(x);
  barrier.arrive_and_wait();
}
