// What IR can say of its global values and PTX cannot.
#pragma once

#include <llvm/IR/Module.h>

#include "kiln/backends/common/step.h"

namespace kiln::ir {

// Fails on a constructor or destructor that does anything, since the driver runs none, and on an
// indirect function. The error names it.
Status RefuseStartupCode(const llvm::Module& module);

// PTX has aliases only for functions that are no kernels. A visible alias of a kernel becomes a
// kernel of that name, and that of a variable is reported as another name for it. Returns whether
// there was an alias to resolve.
Result<bool> ResolveAliases(llvm::Module& module, const Step& step);

// Fails on an initial value with a vector whose elements are not whole bytes, or are of an odd
// width. LLVM and libNVVM both write wrong bytes for it.
Status RefuseVectorsOfBits(const llvm::Module& module);

// Fails, with its name, on a variable whose initial value leads back to itself or that is in an
// unknown address space. LLVM's code generator would end the process.
Status RefuseUnwritableVariables(const llvm::Module& module);

}  // namespace kiln::ir
