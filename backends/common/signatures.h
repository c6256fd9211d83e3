// Passes on the types of kernels' parameters, which PTX has and a cubin lacks.
#pragma once

#include <string_view>

#include "kiln/backends/common/step.h"

namespace kiln {

// For a step that makes a cubin from source by way of this PTX. Reports nothing if it is
// unreadable.
void ReportSignatures(const Step& step, std::string_view ptx);

}  // namespace kiln
