// `reference_math` for source: a header that defines the float32 transcendentals through double.
#pragma once

#include "kiln/backends/nvrtc/library.h"

namespace kiln::nvrtc {

// NVRTC declares these functions and lets a program define them. libcu++ and `std` then reach them.
void AddReferenceMath(Program& program);

}  // namespace kiln::nvrtc
