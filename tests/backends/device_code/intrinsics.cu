#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <math_constants.h>
__global__ void k(float4* v, unsigned* n, cudaTextureObject_t t) {
  const float4 x = __ldg(v);
  n[0] = __popc(__ballot_sync(~0u, x.x > CUDART_PI_F)) + __shfl_xor_sync(~0u, n[1], 1) + warpSize;
  atomicAdd(&v[1].x, tex1Dfetch<float>(t, 0));
  v[2] = make_float4(__saturatef(x.y), __uint_as_float(__brev(n[2])), 0, __umulhi(n[3], n[4]));
}
