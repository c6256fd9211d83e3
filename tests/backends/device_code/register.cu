static_assert(__alignof(double) == 8);
__global__ void k(float* x) {
  register float sum = 0;
  for (register int i = 0; i < 4; ++i) sum += x[i];
  *x = sum;
}
