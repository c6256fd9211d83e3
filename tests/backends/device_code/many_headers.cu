// clang-format off: the host's headers come first.
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <complex>
#include <cwchar>
#include <fstream>
#include <random>
#include <stdbool.h>
#include <unistd.h>
#include <cuda.h>
#include <cuda/barrier>
#include <cuda/std/cmath>
// clang-format on
static_assert(std::is_same_v<decltype(LONG_MAX), long> && SSIZE_MAX == LONG_MAX);
#if CHAR_BIT == 8 && ULONG_MAX > UINT_MAX && MB_LEN_MAX > 0 && WCHAR_MAX > 0
__global__ void k(float* x, _Bool b) { x[b] = INFINITY; }
#endif
