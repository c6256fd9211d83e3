// The names that a module shows to the assembler, the linker and the host.
#pragma once

#include <llvm/IR/Module.h>

#include <vector>

#include "kiln/backends/common/step.h"

namespace kiln::ir {

// Whether a name holds characters that PTX does not allow. libNVVM mends local ones, but not for
// LTO.
bool HasIllegalNames(const llvm::Module& module, bool with_local);
// Replaces such characters by underscores, and reports each new name. Then reports the kernels.
void PublishSymbols(llvm::Module& module, const Step& step);

// Kernels and visible variables, which an LTO link drops unless they are in @llvm.used.
std::vector<llvm::GlobalValue*> Roots(llvm::Module& module);

// Fails on a call of an intrinsic that LLVM 22 does not have.
StepStatus CheckIntrinsics(const llvm::Module& module);

}  // namespace kiln::ir
