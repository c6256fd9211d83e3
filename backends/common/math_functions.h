// The float32 transcendentals of the CUDA math library: what `fast_math` and `reference_math` swap.
#pragma once

#include <string_view>

namespace kiln {

struct MathFunction {
  std::string_view name;  // Of the double version. The float one ends in "f".
  // A letter a parameter: f is a float, i an int, and p a float* that receives a result.
  std::string_view parameters = "f";
  bool has_fast_version = false;  // As __nv_fast_NAMEf, which --use_fast_math calls.
};

// clang-format off
inline constexpr MathFunction kMathFunctions[] = {
  {"sin", "f", true}, {"cos", "f", true}, {"tan", "f", true}, {"sincos", "fpp", true},
  {"exp", "f", true}, {"exp10", "f", true}, {"log", "f", true}, {"log2", "f", true},
  {"log10", "f", true}, {"pow", "ff", true}, {"tanh", "f", true},
  {"exp2"}, {"expm1"}, {"log1p"}, {"sinh"}, {"cosh"}, {"sinpi"}, {"cospi"}, {"sincospi", "fpp"},
  {"asin"}, {"acos"}, {"atan"}, {"atan2", "ff"}, {"asinh"}, {"acosh"}, {"atanh"},
  {"cbrt"}, {"rcbrt"}, {"rsqrt"}, {"hypot", "ff"}, {"rhypot", "ff"},
  {"norm3d", "fff"}, {"rnorm3d", "fff"}, {"norm4d", "ffff"}, {"rnorm4d", "ffff"},
  {"erf"}, {"erfc"}, {"erfinv"}, {"erfcinv"}, {"erfcx"}, {"normcdf"}, {"normcdfinv"},
  {"lgamma"}, {"tgamma"}, {"j0"}, {"j1"}, {"jn", "if"}, {"y0"}, {"y1"}, {"yn", "if"},
  {"cyl_bessel_i0"}, {"cyl_bessel_i1"}, {"powi", "fi"},
};
// clang-format on

}  // namespace kiln
