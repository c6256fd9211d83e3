// The longer texts of the replacement headers that host_headers.h lists.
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
std::string MathHeader();     // <math.h>
std::string FloatHeader();    // <float.h>
std::string NumbersHeader();  // <numbers>, which CUDA 12.9's libcu++ lacks
// The toolkit's <cuda/std/cmath>, with the constants of `MathHeader`.
std::string LibcudacxxMath();
// GCC's __builtin_sqrtf and its kin, as calls of the math library.
std::string MathBuiltins();

// compare_header.cc
std::string CompareHeader();  // <compare>

// gnu_header.cc: the keywords, macros and built-in functions that nvcc has from GCC.
std::string GnuHeader();
std::string GnuFloatLimits();  // Of those, __FLT_MAX__ and its kin.

}  // namespace kiln::nvrtc
