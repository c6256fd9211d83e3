// Compiles one source of many kernels on the machine's idle cores.
//
// NVRTC's own --split-compile lays shared variables out differently, and so changes instructions
// (13.0). Here, groups of kernels become PTX side by side, and one ptxas assembles them all.
#pragma once

#include <functional>
#include <optional>

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// Empty if the source is not known to be safe to spread, or on any failure: the caller then
// compiles the source whole.
StepResult<std::optional<Compiled>> CompileSpread(
    const Step& step, const Program& program,
    const std::function<StepResult<Compiled>(const Program&)>& compile);

}  // namespace kiln::nvrtc
