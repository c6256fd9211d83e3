// `reference_math` for source: a header that defines the float32 transcendentals through double.
#pragma once

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// NVRTC declares these functions and lets a program define them. libcu++ and `std` then reach them.
void AddReferenceMath(Program& program);

// Reports the approximations that the user's source, macros or headers spell out and that are in
// the compiled code.
void ReportApproximations(const Step& step, const Compiled& compiled);

}  // namespace kiln::nvrtc
