#include <cstdint>
#include <type_traits>
static_assert(std::is_same<std::int64_t, long>::value && std::is_same_v<uintptr_t, unsigned long>);
static_assert(INT32_MIN + 1 == -INT32_MAX && UINT64_MAX == ~UINT64_C(0) &&
              sizeof(int_fast16_t) == 8);
__global__ void k(std::uint8_t* a, int64_t b, std::uint64_t c, std::size_t d) { a[b] = c + d; }
