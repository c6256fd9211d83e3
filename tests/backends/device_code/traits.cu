#include <type_traits>
struct Mine {};
template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
__device__ std::conditional_t<sizeof(T) == 4, int, long> Bits(T x) {
  return x;
}
static_assert(std::is_empty<Mine>::value && std::is_same_v<std::decay_t<const int&>, int>);
__global__ void k(float* x) { x[0] = Bits(x[1]); }
