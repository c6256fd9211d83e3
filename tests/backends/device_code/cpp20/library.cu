#include <bit>
#include <concepts>
#include <initializer_list>
#include <numbers>
#include <span>
struct Shape {
  int rows, columns;
};
template <std::floating_point T>
__device__ T Turn(T x) {
  return x * std::numbers::pi_v<T>;
}
__global__ void k(float* x, Shape* shape) {
  const std::span<float, 4> row(x, 4);
  row[0] = Turn(row[1]);
  *shape = {.rows = std::bit_cast<int>(row[2]), .columns = 2};
}
template <class T>
__global__ void constants(T* out) {
  using namespace std::numbers;
  for (const T value :
       {e_v<T>, log2e_v<T>, log10e_v<T>, pi_v<T>, inv_pi_v<T>, inv_sqrtpi_v<T>, ln2_v<T>, ln10_v<T>,
        sqrt2_v<T>, sqrt3_v<T>, inv_sqrt3_v<T>, egamma_v<T>, T(phi)}) {
    *out++ = value;
  }
}
template __global__ void constants(float*);
template __global__ void constants(double*);
#if __has_include(<cuda/std/numbers>)
#include <cuda/std/numbers>
using namespace std;
static_assert(numbers::pi == cuda::std::numbers::pi);
#endif
