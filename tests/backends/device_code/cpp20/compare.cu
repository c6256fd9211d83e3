#include <compare>
#include <cstdint>
#include <type_traits>
struct Key {
  int32_t row, column;
  auto operator<=>(const Key&) const = default;
};
struct Scored {
  float score;
  Key key;
  auto operator<=>(const Scored&) const = default;
};
struct Bucket {
  int value;
  __device__ constexpr std::weak_ordering operator<=>(const Bucket& other) const {
    if (value / 8 == other.value / 8) return std::weak_ordering::equivalent;
    if (value < other.value) return std::weak_ordering::less;
    return std::weak_ordering::greater;
  }
};
static_assert(std::is_same_v<decltype(Key() <=> Key()), std::strong_ordering>);
static_assert(std::is_same_v<decltype(Scored() <=> Scored()), std::partial_ordering>);
static_assert(Key{1, 2} < Key{1, 3} && Key{2, 0} >= Key{1, 9} && Key{1, 2} == Key{1, 2});
static_assert(0 > (1 <=> 2) && 0 <= (2 <=> 2) &&
              (0 <=> (1 <=> 2)) == std::strong_ordering::greater);
static_assert(std::weak_ordering(1 <=> 2) == (Bucket{7} <=> Bucket{8}));
template <class T>
struct Boxed {
  T value;
  constexpr auto operator<=>(T other) const { return value <=> other; }
};
static_assert(5 < Boxed<int>{7} && 7 <= Boxed<int>{7} && 9 > Boxed<int>{7} &&
              !(5 >= Boxed<int>{7}));
static_assert(5.0 < Boxed<double>{7} && 9.0 >= Boxed<double>{7} && !(5.0 > Boxed<double>{7}) &&
              !(9.0 <= Boxed<double>{7}));
constexpr auto kUnordered = std::partial_ordering::unordered;
static_assert(!(kUnordered <= 0) && !(kUnordered >= 0) && !(0 <= kUnordered) && !(0 > kUnordered));
static_assert(std::is_neq(kUnordered) && std::is_lteq(1 <=> 1) && sizeof(kUnordered) == 1);
__device__ std::strong_ordering Sign(int x) {
  if (x == 0) return std::strong_ordering::equal;
  if (x < 0) return std::strong_ordering::less;
  return std::strong_ordering::greater;
}
__global__ void keys(const Key* k, bool* out) { *out = k[0] < k[1]; }
__global__ void scores(const Scored* s, bool* out) { *out = s[0] >= s[1]; }
__global__ void buckets(const Bucket* b, bool* out) { *out = b[0] > b[1]; }
__global__ void signs(int x, std::strong_ordering* out) { *out = Sign(x); }
__global__ void floats(float x, float y, std::partial_ordering* out) { *out = x <=> y; }
