#ifdef __CUDACC_RTC__
using int64_t = long long;
using uint64_t = unsigned long long;
#else
#include <cstdint>
#endif
#include <cstdlib>
#include <type_traits>
static_assert(std::is_signed_v<int64_t> && sizeof(uint64_t) == 8);
extern "C" __global__ void k(int64_t* x) { x[0] = 1; }
