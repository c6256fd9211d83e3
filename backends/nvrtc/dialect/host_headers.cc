#include "kiln/backends/nvrtc/dialect/host_headers.h"

#include "kiln/backends/nvrtc/dialect/header_texts.h"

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
namespace std { using ::size_t; using ::ptrdiff_t; using ::nullptr_t; using ::max_align_t; }
#ifdef __KILN_LIBCUDACXX_BYTE
#include <cuda/std/cstddef>
namespace std { using ::cuda::std::byte; using ::cuda::std::to_integer; }
#else
namespace std {
enum class byte : unsigned char {};
#define __KILN_BYTE_OPERATOR(op, T) \
  __device__ constexpr byte operator op(byte a, T b) { return byte((unsigned)a op (unsigned)b); } \
  __device__ inline byte& operator op##=(byte& a, T b) { return a = a op b; }
__KILN_BYTE_OPERATOR(|, byte) __KILN_BYTE_OPERATOR(&, byte) __KILN_BYTE_OPERATOR(^, byte)
__KILN_BYTE_OPERATOR(<<, int) __KILN_BYTE_OPERATOR(>>, int)
__device__ constexpr byte operator~(byte a) { return byte(~(unsigned)a); }
template <class T> __device__ constexpr T to_integer(byte a) { return T(a); }
}
#endif
)";

constexpr std::string_view kTypes = R"(
#include <stddef.h>
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
#ifndef __KILN_TYPE_int64_t
typedef long int64_t;
#else
typedef __KILN_TYPE_int64_t int64_t;
#endif
typedef signed char __int8_t;
typedef short __int16_t;
typedef int __int32_t;
typedef long __int64_t;
typedef unsigned char __uint8_t;
typedef unsigned short __uint16_t;
typedef unsigned int __uint32_t;
typedef unsigned long __uint64_t;
typedef unsigned char u_char;
typedef unsigned short u_short;
typedef unsigned int u_int;
typedef unsigned long u_long;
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

// It is read anew at each include, as the standard says.
constexpr std::string_view kAssert = R"(
#ifdef NDEBUG
#undef assert
#define assert(condition) ((void)0)
#define __KILN_ASSERT_WAS_OFF
#elif defined(__KILN_ASSERT_WAS_OFF)
#undef assert
#define assert(condition) \
  ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif
#define __assert_fail(text, file, line, function) __assertfail(text, file, line, function, 1)
)";

// Users specialise it for their own types, which they cannot do through a using-directive.
constexpr std::string_view kOwnNumericLimits = R"(
#include <limits>
namespace std {
template <class T> struct numeric_limits : ::cuda::std::numeric_limits<T> {};
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};
template <class T> struct numeric_limits<volatile T> : numeric_limits<T> {};
template <class T> struct numeric_limits<const volatile T> : numeric_limits<T> {};
}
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

// Device code can include these, and use only what NVRTC has built in.
constexpr std::string_view kIdleCHeaders =
    "ctype errno fenv iso646 locale signal stdalign stdarg uchar wchar wctype";
constexpr std::string_view kIdleHeaders =
    "alloca.h malloc.h memory.h strings.h sys/time.h unistd.h "
    "any charconv condition_variable deque exception filesystem forward_list fstream future "
    "initializer_list iomanip ios iosfwd iostream istream list locale map mutex new ostream queue "
    "random regex set sstream stack stdexcept string system_error thread typeindex typeinfo "
    "unordered_map unordered_set valarray vector version";

constexpr const char* kRuntimeHeader = "__kiln_runtime.h";
constexpr std::string_view kDeviceRuntime = R"(
#include <cuda_runtime.h>
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <cuda_device_runtime_api.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
)";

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
  add_c("limits", LimitsHeader());
  add_c("float", FloatHeader());
  add_c("stdbool", "#define _Bool bool");
  for (const char* name : {"assert.h", "cassert"}) headers.push_back({name, std::string(kAssert)});
  for (const std::string& stem : Split(kIdleCHeaders, " ")) add_c(stem, "#include <stddef.h>");
  for (const std::string& name :
       Split("algorithm array atomic bit bitset chrono complex concepts functional iterator limits "
             "memory numeric optional ranges ratio span string_view tuple type_traits "
             "utility variant",
             " ")) {
    add(name, FromLibcudacxx(name));
  }
  for (const std::string& name : Split(kIdleHeaders, " ")) {
    add(name, "#include <stddef.h>\n#include <stdint.h>");
  }
  add("compare", CompareHeader());
  add("numbers", Fmt("#if __has_include(<cuda/std/numbers>)\n{}#else\n{}#endif",
                     FromLibcudacxx("numbers"), NumbersHeader()));
  add("cuda/std/cstdint", kLibcudacxxIntegers);
  add("cuda/std/climits", LibcudacxxLimits());
  add("cuda/std/cmath", LibcudacxxMath());
  add("cuda/std/cfloat", "#include <float.h>");
  // Under NVRTC these declare a uint64_t of their own. With "./" the name is the toolkit's file.
  for (const char* name : {"cuda_pipeline_helpers.h", "cuda_awbarrier_helpers.h"}) {
    add(name, Fmt("#include <stdint.h>\n#include <cassert>\n#include <nv/target>\n"
                  "#undef __CUDACC_RTC__\n#include <./{}>\n#define __CUDACC_RTC__ 1",
                  name));
  }
  add("cub/cub.cuh", CubForDevices());
  add(kNoHostHeader, "#undef __host__\n#define __host__");
  add(kNumericLimitsHeader, kOwnNumericLimits);
  add("__kiln_gnu.h", GnuHeader());
  add("__kiln_math_builtins.h", MathBuiltins());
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
  if (in_std && name.ends_with("_ordering")) return "compare";
  for (const auto& [header, text] : HostHeaders()) {
    if (in_std ? Contains(text, Fmt("::{};", name)) : Gives(text, name)) return header;
  }
  const bool is_of_runtime =
      name.starts_with("cuda") && name.size() > 4 && Upper(name)[4] == name[4];
  return is_of_runtime ? kRuntimeHeader : "";
}

std::string LongLongFlag(std::string_view type) {
  return IsOneOf(type, "int64_t uint64_t intptr_t uintptr_t intmax_t uintmax_t")
             ? Fmt("-D__KILN_TYPE_{}=long long", type)
             : "";
}

}  // namespace kiln::nvrtc
