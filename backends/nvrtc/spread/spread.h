// Compiles one source of many kernels on the machine's idle cores.
//
// NVRTC's own --split-compile lays shared variables out differently, and so changes instructions
// (13.0). Here, groups of kernels become PTX side by side, and one ptxas assembles them all.
#pragma once

#include <functional>

#include "kiln/backends/nvrtc/library/library.h"
#include "kiln/backends/nvrtc/spread/kernel_groups.h"

namespace kiln::nvrtc {

// The error says why the program must be compiled whole.
Result<KernelGroups> PlanSpread(const Step& step, const Program& program, const Survey& survey);

// `compile` gives nothing while it waits for another worker, and so does this. After any other
// trouble the result is not `ok`, and the caller compiles the source whole.
std::optional<Compiled> CompileSpread(
    const Step& step, const Program& program, const KernelGroups& kernels,
    const std::function<std::optional<Compiled>(const Program&)>& compile);

}  // namespace kiln::nvrtc
