#include <array>
#include <tuple>
#include <utility>
template <int... I>
__device__ int Sum(const std::array<int, 3>& a, std::integer_sequence<int, I...>) {
  return (a[I] + ...);
}
__global__ void k(int* x) {
  std::array<int, 3> a = {x[0], x[1], x[2]};
  auto [p, q] = std::make_pair(x[3], std::move(x[4]));
  std::tuple<int, float> t(p, 1.0f);
  x[5] = Sum(a, std::make_integer_sequence<int, 3>()) + std::get<0>(t) + q;
}
