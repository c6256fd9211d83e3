constexpr int Square(int x) { return x * x; }
inline int OnlyOnTheHost() { return 3; }
__host__ int AlsoOnTheHost() { return OnlyOnTheHost(); }
__host__ __device__ int Both() { return 1; }
struct Tile {
  static constexpr int Size() { return Square(4); }
};
__global__ void k(int* x) { x[0] = Tile::Size() + Both() + Square(x[1]); }
