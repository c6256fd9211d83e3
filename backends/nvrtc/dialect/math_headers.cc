#include <limits>
#include <numbers>
#include <utility>

#include "kiln/backends/nvrtc/dialect/header_texts.h"
#include "kiln/support/text.h"

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kSpecialValues = R"(
#ifndef INFINITY
#define INFINITY (__builtin_bit_cast(float, 0x7f800000u))
#endif
#ifndef NAN
#define NAN (__builtin_bit_cast(float, 0x7fc00000u))
#endif
)";

constexpr std::string_view kMathMacros = R"(
#define HUGE_VAL (__builtin_bit_cast(double, 0x7ff0000000000000ul))
#define HUGE_VALF (__builtin_bit_cast(float, 0x7f800000u))
#define MAXFLOAT 3.40282347e+38F
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
// NVRTC's own works in float, and the standard's in double.
#ifndef __KILN_REFERENCE_MATH
__device__ __forceinline__ float pow(float x, int n) { return pow((double)x, (double)n); }
#endif
typedef float float_t;
typedef double double_t;
template <class T> struct __kiln_number {};
#define __KILN_NUMBER(T) class T, class = typename __kiln_number<T>::type
)";

// As in <cmath>, a call whose arguments are integers, or of mixed types, is made in double.
constexpr std::string_view kUnaryMath =
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor ilogb "
    "lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint rint round sin sinh "
    "sqrt tan tanh tgamma trunc";
constexpr std::string_view kBinaryMath =
    "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";
constexpr std::string_view kOtherMath = "fma frexp ldexp modf nan remquo scalbln scalbn";

// What <cmath> has for any number, and NVRTC for none or for float and double alone.
constexpr std::string_view kClassification = R"(
template <__KILN_NUMBER(T)> __device__ bool isnan(T) { return false; }
template <__KILN_NUMBER(T)> __device__ bool isinf(T) { return false; }
template <__KILN_NUMBER(T)> __device__ bool isfinite(T) { return true; }
template <__KILN_NUMBER(T)> __device__ bool signbit(T x) { return signbit((double)x); }
__device__ inline int __kiln_class(unsigned long size, unsigned long least, unsigned long inf) {
  return size > inf ? FP_NAN : size == inf ? FP_INFINITE : size >= least ? FP_NORMAL
       : size != 0 ? FP_SUBNORMAL : FP_ZERO;
}
template <__KILN_NUMBER(T)> __device__ int fpclassify(T x) {
  if ((T)0.5 != (T)0 && sizeof(T) == sizeof(float)) {
    return __kiln_class(__float_as_uint(x) & 0x7fffffff, 1ul << 23, 0xfful << 23);
  }
  return __kiln_class(__double_as_longlong(x) & ~0ul >> 1, 1ul << 52, 0x7fful << 52);
}
template <__KILN_NUMBER(T)> __device__ bool isnormal(T x) { return fpclassify(x) == FP_NORMAL; }
#define __KILN_COMPARE(name, test) \
  template <__KILN_NUMBER(T), __KILN_NUMBER(U)> __device__ bool name(T x, U y) { return test; }
__KILN_COMPARE(isgreater, x > y)
__KILN_COMPARE(isgreaterequal, x >= y)
__KILN_COMPARE(isless, x < y)
__KILN_COMPARE(islessequal, x <= y)
__KILN_COMPARE(islessgreater, x < y || x > y)
__KILN_COMPARE(isunordered, isnan(x) || isnan(y))
template <__KILN_NUMBER(T), __KILN_NUMBER(U), __KILN_NUMBER(V)>
__device__ double fma(T x, U y, V z) { return fma((double)x, (double)y, (double)z); }
template <__KILN_NUMBER(T)> __device__ double ldexp(T x, int n) { return ldexp((double)x, n); }
namespace std {
using ::isnan; using ::isinf; using ::isfinite; using ::signbit; using ::fpclassify;
using ::isnormal; using ::isgreater; using ::isgreaterequal; using ::isless; using ::islessequal;
using ::islessgreater; using ::isunordered;
}
)";

template <class T>
std::string FloatMacros(std::string_view prefix, std::string_view suffix) {
  using Limits = std::numeric_limits<T>;
  std::string text;
  for (const auto& [name, value] : {std::pair("MIN", Limits::min()),
                                    {"MAX", Limits::max()},
                                    {"TRUE_MIN", Limits::denorm_min()},
                                    {"EPSILON", Limits::epsilon()}}) {
    text += Fmt("#define {}_{} {:.17e}{}\n", prefix, name, double{value}, suffix);
  }
  for (const auto& [name, value] : {std::pair("MANT_DIG", Limits::digits),
                                    {"DIG", Limits::digits10},
                                    {"DECIMAL_DIG", Limits::max_digits10},
                                    {"MIN_EXP", Limits::min_exponent},
                                    {"MAX_EXP", Limits::max_exponent},
                                    {"MIN_10_EXP", Limits::min_exponent10},
                                    {"MAX_10_EXP", Limits::max_exponent10},
                                    {"HAS_SUBNORM", 1}}) {
    text += Fmt(fmt::runtime(value < 0 ? "#define {}_{} ({})\n" : "#define {}_{} {}\n"), prefix,
                name, value);
  }
  return text;
}

}  // namespace

std::string MathHeader() {
  std::string text = Fmt("{}{}", kSpecialValues, kMathMacros);
  const Strings constants = Split(
      "E 2.7182818284590452354 LOG2E 1.4426950408889634074 LOG10E 0.43429448190325182765 "
      "LN2 0.69314718055994530942 LN10 2.30258509299404568402 PI 3.14159265358979323846 "
      "PI_2 1.57079632679489661923 PI_4 0.78539816339744830962 1_PI 0.31830988618379067154 "
      "2_PI 0.63661977236758134308 2_SQRTPI 1.12837916709551257390 SQRT2 1.41421356237309504880 "
      "SQRT1_2 0.70710678118654752440",
      " ");
  for (size_t i = 0; i < constants.size(); i += 2) {
    text += Fmt("#ifndef M_{0}\n#define M_{0} {1}\n#endif\n#define M_{0}f {1}f\n", constants[i],
                constants[i + 1]);
  }
  for (const std::string& type :
       Split("bool,char,signed char,unsigned char,short,unsigned short,int,unsigned,long,"
             "unsigned long,long long,unsigned long long,float,double",
             ",")) {
    text += Fmt("template <> struct __kiln_number<{}> {{ typedef void type; }};\n", type);
  }
  for (const std::string& name : Split(kUnaryMath, " ")) {
    text +=
        Fmt("template <__KILN_NUMBER(T)> __device__ auto {0}(T x) -> decltype({0}(0.0)) "
            "{{ return {0}((double)x); }}\n",
            name);
  }
  for (const std::string& name : Split(kBinaryMath, " ")) {
    text +=
        Fmt("template <__KILN_NUMBER(T), __KILN_NUMBER(U)> __device__ double {0}(T x, U y) "
            "{{ return {0}((double)x, (double)y); }}\n",
            name);
  }
  text += kClassification;
  text += "namespace std {\nusing ::float_t; using ::double_t; using ::abs;\n";
  for (const std::string& name : Split(Fmt("{} {} {}", kUnaryMath, kBinaryMath, kOtherMath), " ")) {
    text += Fmt("using ::{0}; using ::{0}f;\n", name);
  }
  return text + "}\n";
}

std::string NumbersHeader() {
  namespace host = std::numbers;
  std::string text = "#include <stddef.h>\n#if __cplusplus >= 202002L\nnamespace std::numbers {\n";
  for (const auto& [name, value] : {std::pair("e", host::e),
                                    {"log2e", host::log2e},
                                    {"log10e", host::log10e},
                                    {"pi", host::pi},
                                    {"inv_pi", host::inv_pi},
                                    {"inv_sqrtpi", host::inv_sqrtpi},
                                    {"ln2", host::ln2},
                                    {"ln10", host::ln10},
                                    {"sqrt2", host::sqrt2},
                                    {"sqrt3", host::sqrt3},
                                    {"inv_sqrt3", host::inv_sqrt3},
                                    {"egamma", host::egamma},
                                    {"phi", host::phi}}) {
    text +=
        Fmt("template <class T> inline constexpr T {0}_v = T({1});\n"
            "inline constexpr double {0} = {1};\n",
            name, value);
  }
  return text + "}\n#endif\n";
}

std::string MathBuiltins() {
  std::string text;
  // One that NVRTC has may be in use in libcu++'s constant expressions.
  const auto define = [&](std::string_view name, std::string_view parameters,
                          std::string_view arguments) {
    text +=
        Fmt("#if !__has_builtin(__builtin_{0})\n#define __builtin_{0}({1}) ::{0}({2})\n#endif\n",
            name, parameters, arguments);
  };
  // GCC's have no overloads, so the casts keep a float argument from picking the float function.
  const auto define_each = [&](std::string_view names, std::string_view parameters,
                               std::string_view as_doubles) {
    for (const std::string& name : Split(names, " ")) {
      define(name, parameters, as_doubles);
      define(name + "f", "...", "__VA_ARGS__");
    }
  };
  define_each(kUnaryMath, "...", "(double)(__VA_ARGS__)");
  define_each(kBinaryMath, "x, y", "(double)(x), (double)(y)");
  define_each("fma", "x, y, z", "(double)(x), (double)(y), (double)(z)");
  define_each("frexp ldexp modf scalbln scalbn", "x, y", "(double)(x), y");
  define("abs", "...", "(int)(__VA_ARGS__)");
  for (const char* name : {"labs", "llabs", "signbit"}) define(name, "...", "__VA_ARGS__");
  return text;
}

// Under NVRTC it defines these two, whether or not they are there.
std::string LibcudacxxMath() {
  return Fmt("#undef INFINITY\n#undef NAN\n#include <./cuda/std/cmath>\n{}", kSpecialValues);
}

std::string FloatHeader() {
  return "#define FLT_RADIX 2\n#define FLT_ROUNDS 1\n#define FLT_EVAL_METHOD 0\n"
         "#define DECIMAL_DIG 21\n" +
         FloatMacros<float>("FLT", "F") + FloatMacros<double>("DBL", "");
}

}  // namespace kiln::nvrtc
