// The policy's arithmetic, applied to a module's instructions.
#pragma once

#include <llvm/IR/Module.h>

#include "kiln/backends/common/ir_arithmetic.h"

namespace kiln::ir {

// Takes away the flags and attributes that would license more than the policy does. Returns
// whether an instruction lost a flag.
bool Restrict(llvm::Module& module, const Arithmetic& arithmetic);
// Splits each llvm.fmuladd into a multiply and an add. Returns whether there was one.
bool SplitMultiplyAdds(llvm::Module& module);

// These two do what libNVVM's flags do inside it.

// Before optimising: sets the handling of subnormals, and answers libdevice's __nvvm_reflect.
void SetModes(llvm::Module& module, const Arithmetic& arithmetic, const Arch& arch);
// After optimising: picks the approximate division and square root where they are asked for.
void Approximate(llvm::Module& module, const Arithmetic& arithmetic);

}  // namespace kiln::ir
