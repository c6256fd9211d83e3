#include "kiln/backends/nvrtc/dialect/header_texts.h"
#include "kiln/support/text.h"

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kSpellings = R"(
#define __asm__ asm
#define __asm asm
#define __volatile__ volatile
#define __const__ const
#define __signed__ signed
#define __extension__ /**/
#define __alignof(x) alignof(x)  // To the letter as libcu++ has it.
template <class T> struct __kiln_referent { typedef T type; };
template <class T> struct __kiln_referent<T&> { typedef T type; };
#define __typeof__(value) typename ::__kiln_referent<decltype(value)>::type
#define typeof(value) __typeof__(value)
)";

// Each line is a name and its value.
constexpr std::string_view kFloatLimits = R"(
__FLT_MAX__ 3.40282346638528860e+38F
__FLT_MIN__ 1.17549435082228751e-38F
__FLT_EPSILON__ 1.1920928955078125e-7F
__DBL_MAX__ 1.7976931348623157e+308
__DBL_MIN__ 2.2250738585072014e-308
__DBL_EPSILON__ 2.2204460492503131e-16
)";
constexpr std::string_view kPredefined = R"(
__CHAR_BIT__ 8
__INT_MAX__ 2147483647
__LONG_MAX__ 9223372036854775807L
__LONG_LONG_MAX__ 9223372036854775807LL
__SIZE_MAX__ 18446744073709551615UL
__SIZEOF_INT__ 4
__SIZEOF_LONG__ 8
__SIZEOF_POINTER__ 8
__ORDER_LITTLE_ENDIAN__ 1234
__ORDER_BIG_ENDIAN__ 4321
__BYTE_ORDER__ 1234
__SIZE_TYPE__ unsigned long
__PTRDIFF_TYPE__ long
__INTPTR_TYPE__ long
__UINTPTR_TYPE__ unsigned long
__INT8_TYPE__ signed char
__INT16_TYPE__ short
__INT32_TYPE__ int
__INT64_TYPE__ long
__UINT8_TYPE__ unsigned char
__UINT16_TYPE__ unsigned short
__UINT32_TYPE__ unsigned int
__UINT64_TYPE__ unsigned long
)";

// Each macro takes arguments, so that libcu++'s __has_builtin still sees a plain name. The bit
// counts are used in constant expressions, where the intrinsics cannot be.
constexpr std::string_view kBuiltins = R"(
#define __builtin_inff() __builtin_bit_cast(float, 0x7f800000u)
#define __builtin_inf() __builtin_bit_cast(double, 0x7ff0000000000000ul)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_huge_val() __builtin_inf()
#define __builtin_nanf(payload) __builtin_bit_cast(float, 0x7fc00000u)
#define __builtin_nan(payload) __builtin_bit_cast(double, 0x7ff8000000000000ul)
#define __builtin_offsetof(type, member) ((unsigned long)__INTADDR__(&((type*)0)->member))
#define __builtin_memcpy(...) ::memcpy(__VA_ARGS__)
#define __builtin_memset(...) ::memset(__VA_ARGS__)
__device__ constexpr int __kiln_width(unsigned long x) { return x ? 1 + __kiln_width(x >> 1) : 0; }
__device__ constexpr int __kiln_ones(unsigned long x) { return x ? 1 + __kiln_ones(x & (x - 1)) : 0; }
#define __KILN_BIT_COUNT(name, T, constant, intrinsic) \
  __device__ constexpr int name(T x) { return __builtin_is_constant_evaluated() ? constant : intrinsic; }
__KILN_BIT_COUNT(__kiln_clz, unsigned, 32 - __kiln_width(x), __clz(x))
__KILN_BIT_COUNT(__kiln_clzl, unsigned long, 64 - __kiln_width(x), __clzll(x))
__KILN_BIT_COUNT(__kiln_popcount, unsigned, __kiln_ones(x), __popc(x))
__KILN_BIT_COUNT(__kiln_popcountl, unsigned long, __kiln_ones(x), __popcll(x))
__KILN_BIT_COUNT(__kiln_ffs, unsigned long, __kiln_width(x & -x), __ffsll(x))
#define __builtin_clz(...) ::__kiln_clz(__VA_ARGS__)
#define __builtin_clzl(...) ::__kiln_clzl(__VA_ARGS__)
#define __builtin_clzll(...) ::__kiln_clzl(__VA_ARGS__)
#define __builtin_popcount(...) ::__kiln_popcount(__VA_ARGS__)
#define __builtin_popcountl(...) ::__kiln_popcountl(__VA_ARGS__)
#define __builtin_popcountll(...) ::__kiln_popcountl(__VA_ARGS__)
#define __builtin_ffs(x) ::__kiln_ffs((unsigned)(x))
#define __builtin_ffsll(...) ::__kiln_ffs(__VA_ARGS__)
#define __builtin_ctz(x) (__builtin_ffs(x) - 1)
#define __builtin_ctzl(x) (__builtin_ffsll(x) - 1)
#define __builtin_ctzll(x) (__builtin_ffsll(x) - 1)
)";

std::string DefineEach(std::string_view lines) {
  std::string text;
  for (const std::string& line : Split(lines, "\n")) {
    text += Fmt("#ifndef {}\n#define {}\n#endif\n", line.substr(0, line.find(' ')), line);
  }
  return text;
}

}  // namespace

std::string GnuFloatLimits() { return DefineEach(kFloatLimits); }

std::string GnuHeader() {
  return Fmt("{}{}{}{}", kSpellings, GnuFloatLimits(), DefineEach(kPredefined), kBuiltins);
}

}  // namespace kiln::nvrtc
