#include <cuda_pipeline.h>
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(half* x, float* y) {
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, x, 16);
  load_matrix_sync(b, x, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(y, c, 16, mem_row_major);
}
