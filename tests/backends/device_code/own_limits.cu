#include <limits>
struct Tiny {
  char bits;
};
namespace std {
template <>
struct numeric_limits<Tiny> {
  static constexpr int digits = 3;
};
}  // namespace std
static_assert(std::numeric_limits<const Tiny>::digits == 3 &&
              std::numeric_limits<int>::digits == 31);
__global__ void k(float* x) { x[0] = std::numeric_limits<float>::min(); }
