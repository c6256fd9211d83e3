// Replacements for the C and C++ headers of the host, which nvcc has and NVRTC lacks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// Integer types are those of 64-bit Linux. The C++ library is libcu++, made visible in `std`.
const std::vector<Program::Header>& HostHeaders();

// With it, a __host__ function is an unannotated one.
inline constexpr const char* kNoHostHeader = "__kiln_no_host.h";
// With it, std::numeric_limits can be specialised.
inline constexpr const char* kNumericLimitsHeader = "__kiln_numeric_limits.h";
// With it, std::byte is libcu++'s, which takes longer to read than the replacement's own.
inline constexpr const char* kLibcudacxxByteFlag = "-D__KILN_LIBCUDACXX_BYTE";

// The header that gives a name which nvcc supplies unasked, such as INFINITY; "" if there is none.
std::string HostHeaderFor(std::string_view name, bool in_std = false);

// The flag that makes a 64-bit type of the replacements a long long, which is how source that is
// written for NVRTC declares it; "" for any other type.
std::string LongLongFlag(std::string_view type);

}  // namespace kiln::nvrtc
