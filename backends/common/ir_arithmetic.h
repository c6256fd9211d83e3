// What the policy's arithmetic allows of IR's fast-math flags.
#pragma once

#include <functional>
#include <string>

#include "kiln/backends/common/step.h"

namespace kiln::ir {

struct Arithmetic {
  // Honours these options.
  explicit Arithmetic(const Step& step);

  // Whether a fast-math flag of the input's, such as "contract", may stay.
  bool Allows(std::string_view flag) const;

  bool fast_math, ftz, prec_div, prec_sqrt, fma;
};

// Takes the fast-math flags that `keeps` refuses, such as "contract", out of IR's text.
std::string FilterFastMathFlags(std::string_view text,
                                const std::function<bool(std::string_view flag)>& keeps);

}  // namespace kiln::ir
