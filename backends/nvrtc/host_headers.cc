#include "kiln/backends/nvrtc/host_headers.h"

#include <limits>

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kStddef = R"(
typedef unsigned long size_t;
typedef long ptrdiff_t;
typedef decltype(nullptr) nullptr_t;
struct alignas(16) max_align_t { char __bytes[32]; };
#ifndef NULL
#define NULL 0L
#endif
#undef offsetof
#define offsetof(type, member) ((::size_t)__INTADDR__(&((type*)0)->member))
namespace std {
using ::size_t; using ::ptrdiff_t; using ::nullptr_t; using ::max_align_t;
enum class byte : unsigned char {};
}
)";

constexpr std::string_view kTypes = R"(
#include <stddef.h>
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char u_int8_t;
typedef unsigned short u_int16_t;
typedef unsigned int u_int32_t;
typedef unsigned long u_int64_t;
typedef long ssize_t;
typedef long off_t;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
)";

constexpr std::string_view kStdlib = R"(
#include <stddef.h>
#include <sys/types.h>
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
namespace std { using ::malloc; using ::free; using ::abs; using ::labs; using ::llabs; }
)";

constexpr std::string_view kAssert = R"(
#ifdef NDEBUG
#undef assert
#define assert(condition) ((void)0)
#endif
)";

constexpr std::string_view kMathMacros = R"(
#ifndef INFINITY
#define INFINITY (__builtin_bit_cast(float, 0x7f800000u))
#endif
#ifndef NAN
#define NAN (__builtin_bit_cast(float, 0x7fc00000u))
#endif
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
)";

// Under NVRTC, libcu++'s own header would make int64_t a long long.
constexpr std::string_view kLibcudacxxIntegers = R"(
#include <cuda/std/version>
#include <cuda/std/climits>
#include <stdint.h>
#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
_CCCL_BEGIN_NAMESPACE_CUDA_STD __KILN_INTEGER_NAMES _CCCL_END_NAMESPACE_CUDA_STD
#else
_LIBCUDACXX_BEGIN_NAMESPACE_STD __KILN_INTEGER_NAMES _LIBCUDACXX_END_NAMESPACE_STD
#endif
)";

constexpr std::string_view kGnuSpellings = R"(
#define __asm__ asm
#define __volatile__ volatile
#define __const__ const
#define __signed__ signed
#define __extension__ /**/
#define __FLT_MAX__ 3.40282346638528860e+38F
#define __FLT_MIN__ 1.17549435082228751e-38F
#define __FLT_EPSILON__ 1.1920928955078125e-7F
#define __DBL_MAX__ 1.7976931348623157e+308
#define __DBL_MIN__ 2.2250738585072014e-308
#define __DBL_EPSILON__ 2.2204460492503131e-16
#define __INT_MAX__ 2147483647
#define __LONG_MAX__ 9223372036854775807L
#define __builtin_inff() __builtin_bit_cast(float, 0x7f800000u)
#define __builtin_inf() __builtin_bit_cast(double, 0x7ff0000000000000ul)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_huge_val() __builtin_inf()
#define __builtin_nanf(payload) __builtin_bit_cast(float, 0x7fc00000u)
#define __builtin_nan(payload) __builtin_bit_cast(double, 0x7ff8000000000000ul)
template <class T> struct __kiln_referent { typedef T type; };
template <class T> struct __kiln_referent<T&> { typedef T type; };
#define __typeof__(value) typename ::__kiln_referent<decltype(value)>::type
#define typeof(value) __typeof__(value)
)";

constexpr const char* kRuntimeHeader = "__kiln_runtime.h";
constexpr std::string_view kDeviceRuntime = R"(
#include <cuda_runtime.h>
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <cuda_device_runtime_api.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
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

std::string FloatHeader() {
  return "#define FLT_RADIX 2\n#define FLT_ROUNDS 1\n#define FLT_EVAL_METHOD 0\n" +
         FloatMacros<float>("FLT", "F") + FloatMacros<double>("DBL", "");
}

// As in <cmath>, a call whose arguments are integers, or of mixed types, is made in double.
constexpr std::string_view kUnaryMath =
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor ilogb "
    "lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint rint round sin sinh "
    "sqrt tan tanh tgamma trunc";
constexpr std::string_view kBinaryMath =
    "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";
constexpr std::string_view kOtherMath = "fma frexp ldexp modf nan remquo scalbln scalbn";

std::string MathHeader() {
  std::string text(kMathMacros);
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
  constexpr std::string_view kIsNumber = "class {0}, class = typename __kiln_number<{0}>::type";
  const std::string t = ReplaceAll(kIsNumber, "{0}", "T"), u = ReplaceAll(kIsNumber, "{0}", "U");
  for (const std::string& name : Split(kUnaryMath, " ")) {
    text +=
        Fmt("template <{1}> __device__ auto {0}(T x) -> decltype({0}(0.0)) "
            "{{ return {0}((double)x); }}\n",
            name, t);
  }
  for (const std::string& name : Split(kBinaryMath, " ")) {
    text +=
        Fmt("template <{1}, {2}> __device__ double {0}(T x, U y) "
            "{{ return {0}((double)x, (double)y); }}\n",
            name, t, u);
  }
  text += "namespace std {\nusing ::float_t; using ::double_t; using ::abs;\n";
  text += "using ::isnan; using ::isinf; using ::isfinite; using ::signbit;\n";
  for (const std::string& name : Split(Fmt("{} {} {}", kUnaryMath, kBinaryMath, kOtherMath), " ")) {
    text += Fmt("using ::{0}; using ::{0}f;\n", name);
  }
  return text + "}\n";
}

std::string IntegerHeader() {
  std::string text, names;
  const auto add = [&](const std::string& stem, int bits) {
    const std::string_view type = bits == 8    ? "char"
                                  : bits == 16 ? "short"
                                  : bits == 32 ? "int"
                                               : "long";
    const std::string_view suffix = bits == 64 ? "L" : "";
    const std::string unsigned_suffix = bits >= 32 ? Fmt("U{}", suffix) : "";
    const uint64_t most = UINT64_MAX >> (64 - bits);
    text +=
        Fmt("typedef signed {2} {0}_t;\ntypedef unsigned {2} u{0}_t;\n#define {1}_MAX {3}{4}\n"
            "#define {1}_MIN (-{3}{4} - 1)\n#define U{1}_MAX {5}{6}\n",
            stem, Upper(stem), type, most / 2, suffix, most, unsigned_suffix);
    if (!Contains(stem, "_") && stem != "intptr") {
      text += Fmt("#define {0}_C(n) n{1}\n#define U{0}_C(n) n{2}\n", Upper(stem),
                  bits == 64 ? "##L" : "", bits >= 32 ? "##" + unsigned_suffix : "");
    }
    names += Fmt("using ::{0}_t; using ::u{0}_t;\n", stem);
  };
  for (const int bits : {8, 16, 32, 64}) {
    add(Fmt("int{}", bits), bits);
    add(Fmt("int_least{}", bits), bits);
    add(Fmt("int_fast{}", bits), bits == 8 ? 8 : 64);
  }
  add("intptr", 64);
  add("intmax", 64);
  return text + Fmt("#define SIZE_MAX UINT64_MAX\n#define PTRDIFF_MIN INT64_MIN\n"
                    "#define PTRDIFF_MAX INT64_MAX\nnamespace std {{\n{0}}}\n"
                    "#define __KILN_INTEGER_NAMES {1}\n",
                    names, ReplaceAll(names, "\n", " "));
}

std::string FormatMacros() {
  std::string text = "#include <stdint.h>\n";
  for (const char letter : std::string_view("diouxX")) {
    for (const std::string& size : Split("8 16 32 64 PTR MAX", " ")) {
      const bool is_long = !IsOneOf(size, "8 16 32");
      text += Fmt("#define PRI{0}{1} \"{2}{0}\"\n", letter, size, is_long ? "l" : "");
    }
  }
  return text;
}

// CUB's own header also brings in its algorithms for the host, which NVRTC refuses.
std::string CubForDevices() {
  std::string text;
  for (const std::string& part :
       Split("block/block_adjacent_difference block/block_discontinuity block/block_exchange "
             "block/block_histogram block/block_load block/block_merge_sort block/block_radix_rank "
             "block/block_radix_sort block/block_reduce block/block_scan block/block_shuffle "
             "block/block_store thread/thread_load thread/thread_operators thread/thread_reduce "
             "thread/thread_store warp/warp_exchange warp/warp_load warp/warp_merge_sort "
             "warp/warp_reduce warp/warp_scan warp/warp_store",
             " ")) {
    text += Fmt("#include <cub/{}.cuh>\n", part);
  }
  return text;
}

std::string FromLibcudacxx(const std::string& name) {
  // Older versions keep <algorithm> under a private name.
  return Fmt(
      "#include <stddef.h>\n#if __has_include(<cuda/std/{0}>)\n#include <cuda/std/{0}>\n"
      "#elif __has_include(<cuda/std/__{0}_>)\n#include <cuda/std/__{0}_>\n#endif\n"
      "namespace cuda {{ namespace std {{}} }}\nnamespace std {{ using namespace ::cuda::std; }}\n",
      name);
}

std::vector<Program::Header> MakeHeaders() {
  std::vector<Program::Header> headers;
  const auto add = [&](const std::string& name, std::string_view text) {
    // `#pragma once` does not work in a header that is held in memory.
    const std::string guard = ReplaceAll(ReplaceAll(name, "/", "_"), ".", "_");
    headers.push_back(
        {name, Fmt("#ifndef __kiln_{0}\n#define __kiln_{0}\n{1}\n#endif\n", guard, text)});
  };
  const auto add_c = [&](const std::string& stem, std::string_view text) {
    add(stem + ".h", text);
    add("c" + stem, Fmt("#include <{}.h>", stem));
  };
  // `HostHeaderFor` takes the first that has a name.
  add_c("stddef", kStddef);
  add("sys/types.h", kTypes);
  add_c("stdint", IntegerHeader());
  add_c("math", MathHeader());
  add_c("stdlib", kStdlib);
  add_c("stdio", "#include <stddef.h>\nnamespace std { using ::printf; }");
  add_c("string", "#include <stddef.h>\nnamespace std { using ::memcpy; using ::memset; }");
  add_c("time", "#include <stddef.h>\nnamespace std { using ::clock; using ::clock_t; }");
  add_c("inttypes", FormatMacros());
  add_c("limits", "#include <cuda/std/climits>");
  add_c("float", FloatHeader());
  add_c("assert", kAssert);
  for (const std::string& stem : Split("stdbool stdalign stdarg iso646 ctype errno", " ")) {
    add_c(stem, "");
  }
  for (const std::string& name :
       Split("algorithm array atomic bit bitset chrono complex concepts functional iterator limits "
             "memory numbers numeric optional ranges ratio span string_view tuple type_traits "
             "utility variant",
             " ")) {
    add(name, FromLibcudacxx(name));
  }
  // NVRTC has the first two built in. Device code can include the others, but not use them.
  for (const std::string& name : Split("initializer_list new iostream iomanip map set sstream "
                                       "stdexcept string unordered_map vector",
                                       " ")) {
    add(name, "#include <stddef.h>\n#include <stdint.h>");
  }
  add("cuda/std/cstdint", kLibcudacxxIntegers);
  add("cuda/std/cfloat", "#include <float.h>");
  // Under NVRTC these declare a uint64_t of their own. With "./" the name is the toolkit's file.
  for (const char* name : {"cuda_pipeline_helpers.h", "cuda_awbarrier_helpers.h"}) {
    add(name, Fmt("#include <stdint.h>\n#include <cassert>\n#include <nv/target>\n"
                  "#undef __CUDACC_RTC__\n#include <./{}>\n#define __CUDACC_RTC__ 1",
                  name));
  }
  add("cub/cub.cuh", CubForDevices());
  add(kNoHostHeader, "#undef __host__\n#define __host__");
  add("__kiln_gnu.h", kGnuSpellings);
  add(kRuntimeHeader, kDeviceRuntime);
  return headers;
}

// Whether the text defines the name as a macro, a type, or a member of `std`.
bool Gives(std::string_view text, std::string_view name) {
  return Contains(text, Fmt("#define {} ", name)) || Contains(text, Fmt("#define {}(", name)) ||
         Contains(text, Fmt("::{};", name)) || Contains(text, Fmt(" {};\n", name));
}

}  // namespace

const std::vector<Program::Header>& HostHeaders() {
  static const auto* const headers = new std::vector(MakeHeaders());
  return *headers;
}

std::string HostHeaderFor(std::string_view name, bool in_std) {
  for (const auto& [header, text] : HostHeaders()) {
    if (in_std ? Contains(text, Fmt("::{};", name)) : Gives(text, name)) return header;
  }
  const std::string_view stem = name.substr(0, name.find('_'));
  const bool is_limit = name.ends_with("_MAX") || name.ends_with("_MIN") || name == "CHAR_BIT";
  if (is_limit && IsOneOf(stem, "CHAR SCHAR UCHAR SHRT USHRT INT UINT LONG ULONG LLONG ULLONG")) {
    return "limits.h";
  }
  const bool is_of_runtime =
      name.starts_with("cuda") && name.size() > 4 && Upper(name)[4] == name[4];
  return is_of_runtime ? kRuntimeHeader : "";
}

}  // namespace kiln::nvrtc
