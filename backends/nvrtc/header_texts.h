// The longer texts of the stand-ins that host_headers.h lists.
#pragma once

#include <string>

namespace kiln::nvrtc {

// integer_headers.cc
std::string IntegerHeader();  // <stdint.h>
std::string FormatMacros();   // <inttypes.h>
std::string LimitsHeader();   // <limits.h>
// The toolkit's <cuda/std/climits>, with the values of `LimitsHeader`.
std::string LibcudacxxLimits();

// math_headers.cc
std::string MathHeader();   // <math.h>
std::string FloatHeader();  // <float.h>
// The toolkit's <cuda/std/cmath>, with the constants of `MathHeader`.
std::string LibcudacxxMath();

// gnu_header.cc: the keywords, macros and built-in functions that nvcc has from GCC.
std::string GnuHeader();
std::string GnuFloatLimits();  // Of those, __FLT_MAX__ and its kin.

}  // namespace kiln::nvrtc
