extern "C" __global__ void __launch_bounds__(64) scale(float* data, float divisor) {
  data[blockIdx.x * 64 + threadIdx.x] /= divisor;
}
