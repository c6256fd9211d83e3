// A program's own call of nvcc: its file, folder, flags and variables, as `kiln_step::command` has
// them.
#pragma once

#include "kiln/backends/nvcc/steps/plan_runner.h"

namespace kiln::nvcc {

StepStatus RunProgramsCall(const Step& step, Shortcuts& shortcuts);

}  // namespace kiln::nvcc
