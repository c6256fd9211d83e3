// A call of nvcc that Kiln spells from the policy, for a source that is held in memory.
#pragma once

#include "kiln/backends/nvcc/steps/plan_runner.h"

namespace kiln::nvcc {

StepStatus RunOwnCall(const Step& step, const std::string& program, Shortcuts& shortcuts);

}  // namespace kiln::nvcc
