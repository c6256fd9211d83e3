#include <cuda_fp16.h>

#include "block.h"

extern "C" __global__ void __launch_bounds__(kBlock) normalize(half* x, float norm) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  x[i] = __float2half(__half2float(x[i]) / norm);
}
