#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>
__global__ void k(half2* h, nv_bfloat16* b, __nv_fp8_e4m3* e, int64_t i) {
  h[0] = __hfma2(h[1], h[2], h[3]);
  b[i] = __float2bfloat16(float(e[0]));
}
