// nvcc supplies all of these with no include.
__global__ void k(float* x, int64_t* n, int32_t i, uint u, ptrdiff_t d) {
  x[0] = INFINITY;
  x[1] = M_PI;
  x[2] = HUGE_VALF;
  x[3] = std::fabs(x[4]);
  *n = INT_MAX + i + u + d + CHAR_BIT + (x == NULL);
}
