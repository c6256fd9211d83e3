// C = A * B, for sizes that are multiples of the tile. A tuner defines TILE, DEPTH and EACH.
constexpr int kAcross = TILE / EACH;
constexpr int kThreads = kAcross * kAcross;
static_assert(kThreads <= 1024, "a block has at most 1024 threads");

// Each thread computes a square of EACH by EACH elements.
__global__ void __launch_bounds__(kThreads)
    matmul(const float* a, const float* b, float* c, int columns, int depth) {
  __shared__ float a_tile[DEPTH][TILE], b_tile[DEPTH][TILE];
  float sums[EACH][EACH] = {};
  const int x = threadIdx.x % kAcross * EACH, y = threadIdx.x / kAcross * EACH;
  const int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  for (int start = 0; start < depth; start += DEPTH) {
    for (int i = threadIdx.x; i < TILE * DEPTH; i += kThreads) {
      a_tile[i % DEPTH][i / DEPTH] = a[(top + i / DEPTH) * depth + start + i % DEPTH];
      b_tile[i / TILE][i % TILE] = b[(start + i / TILE) * columns + left + i % TILE];
    }
    __syncthreads();
    for (int k = 0; k < DEPTH; ++k) {
      for (int i = 0; i < EACH; ++i) {
        for (int j = 0; j < EACH; ++j) sums[i][j] += a_tile[k][y + i] * b_tile[k][x + j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < EACH; ++i) {
    for (int j = 0; j < EACH; ++j) c[(top + y + i) * columns + left + x + j] = sums[i][j];
  }
}

// So that a program which loads the kernel can work out its grid.
__constant__ int matmul_tile = TILE;
