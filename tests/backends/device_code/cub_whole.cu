#include <cub/cub.cuh>
extern "C" __global__ void k(int* x) {
  using Scan = cub::WarpScan<int>;
  __shared__ typename Scan::TempStorage storage;
  Scan(storage).InclusiveSum(x[threadIdx.x], x[threadIdx.x]);
}
