// The policy in NVRTC's spelling.
#pragma once

#include "kiln/backends/common/step.h"
#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// Fails on a flag of nvcc's that has no meaning here.
StepResult<Strings> SpellFlags(const Step& step, const Library& library);

// Whether the user has taken precompiled headers into their own hands.
bool SetsOwnPch(const Step& step);

}  // namespace kiln::nvrtc
