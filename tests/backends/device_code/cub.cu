#include <cub/block/block_reduce.cuh>
__global__ void k(float* x) {
  using Reduce = cub::BlockReduce<float, 128>;
  __shared__ typename Reduce::TempStorage storage;
  x[0] = Reduce(storage).Sum(x[threadIdx.x]);
}
