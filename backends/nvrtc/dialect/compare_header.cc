#include "kiln/backends/nvrtc/dialect/header_texts.h"

namespace kiln::nvrtc {

// libcu++ has no orderings. Each is one byte with libstdc++'s values, as the host's is.
std::string CompareHeader() {
  return R"(
#include <stddef.h>
#include <stdint.h>
#if __cplusplus >= 202002L
namespace std {
// Of the integers, only a literal 0 converts to it.
typedef decltype(nullptr) __kiln_zero;
#define __KILN_ORDERING_IS(T, op, mirrored, test) \
  __device__ friend constexpr bool operator op(T a, __kiln_zero) noexcept { return test; } \
  __device__ friend constexpr bool operator mirrored(__kiln_zero, T a) noexcept { return test; }
#define __KILN_ORDERING(T) \
  signed char __sign; \
  __device__ constexpr explicit T(int sign) noexcept : __sign(sign) {} \
  static const T less, equivalent, greater; \
  __device__ friend constexpr bool operator==(T a, T b) noexcept { return a.__sign == b.__sign; } \
  __device__ friend constexpr bool operator==(T a, __kiln_zero) noexcept { return a.__sign == 0; } \
  __KILN_ORDERING_IS(T, <=, >=, a.__sign <= 0) \
  __device__ friend constexpr T operator<=>(T a, __kiln_zero) noexcept { return a; } \
  __device__ friend constexpr T operator<=>(__kiln_zero, T a) noexcept { \
    return a.__sign == 2 ? a : T(-a.__sign); \
  }
#define __KILN_TOTAL_ORDERING(T) \
  __KILN_ORDERING(T) \
  __KILN_ORDERING_IS(T, <, >, a.__sign < 0) \
  __KILN_ORDERING_IS(T, >, <, a.__sign > 0) \
  __KILN_ORDERING_IS(T, >=, <=, a.__sign >= 0) \
  __device__ constexpr operator partial_ordering() const noexcept { return partial_ordering(__sign); }
struct partial_ordering {
  __KILN_ORDERING(partial_ordering)
  __KILN_ORDERING_IS(partial_ordering, <, >, a.__sign == -1)
  __KILN_ORDERING_IS(partial_ordering, >, <, a.__sign == 1)
  __KILN_ORDERING_IS(partial_ordering, >=, <=, (a.__sign & 1) == a.__sign)
  static const partial_ordering unordered;
};
struct weak_ordering {
  __KILN_TOTAL_ORDERING(weak_ordering)
};
struct strong_ordering {
  __KILN_TOTAL_ORDERING(strong_ordering)
  static const strong_ordering equal;
  __device__ constexpr operator weak_ordering() const noexcept { return weak_ordering(__sign); }
};
#define __KILN_ORDERING_VALUES(T) inline constexpr T T::less(-1), T::equivalent(0), T::greater(1);
__KILN_ORDERING_VALUES(partial_ordering)
__KILN_ORDERING_VALUES(weak_ordering)
__KILN_ORDERING_VALUES(strong_ordering)
inline constexpr partial_ordering partial_ordering::unordered(2);
inline constexpr strong_ordering strong_ordering::equal(0);
#define __KILN_ORDERING_TEST(name, op) \
  __device__ constexpr bool name(partial_ordering a) noexcept { return a op 0; }
__KILN_ORDERING_TEST(is_eq, ==) __KILN_ORDERING_TEST(is_neq, !=)
__KILN_ORDERING_TEST(is_lt, <) __KILN_ORDERING_TEST(is_lteq, <=)
__KILN_ORDERING_TEST(is_gt, >) __KILN_ORDERING_TEST(is_gteq, >=)
}
#endif
)";
}

}  // namespace kiln::nvrtc
