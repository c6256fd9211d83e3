// Runs a plan's ptxas commands, and holds its kernels to the policy's register cap.
#pragma once

#include <optional>

#include "kiln/backends/nvcc/plan/plan.h"
#include "kiln/support/process.h"

namespace kiln::nvcc {

// The file of PTX that a ptxas command of the plan reads.
std::string InputOfAssembler(const Plan& plan, const Command& assembler);

// Whether threads would pay, and would leave the code and the log as they are. They change only
// the note in which the cubin records ptxas's command line.
bool GainsFromThreads(const Plan& plan, const Command& assembler);

// `spawn` holds the command's words. ptxas's own flag for a cap is void under launch bounds, and
// can raise a kernel's count. So just the kernels that are over get a limit, in a second run.
Result<std::string> Assemble(const Plan& plan, SpawnOptions spawn, std::optional<int64_t> cap);

// What `Assemble` has just made the command's cubin of, with ptxas's flags for arithmetic and
// registers as directives. Empty if they cannot be, or if the cubin is for a later link.
std::string AssembledPtx(const Plan& plan, const Command& assembler);

// Caps the plan's files of PTX, which a driver may compile later. Returns the kernels that use
// setmaxnreg, which no cap may touch.
Result<Strings> CapPtxFiles(const Plan& plan, int64_t cap);

}  // namespace kiln::nvcc
