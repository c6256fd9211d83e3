#include <cstdint>
#include <cuda/atomic>
#include <cuda/std/array>
#include <cuda/std/cstdint>
static_assert(cuda::std::is_same_v<cuda::std::int64_t, std::int64_t>);
__global__ void k(cuda::atomic<int, cuda::thread_scope_device>* a, cuda::std::array<int, 2> b) {
  a->fetch_add(b[1]);
}
