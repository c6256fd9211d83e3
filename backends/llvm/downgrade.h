// Rewrites a module in the language of LLVM 20, which libNVVM reads from sm_100 on.
#pragma once

#include <llvm/IR/Module.h>

namespace kiln::ir {

// Calls of `from` become calls of `to`, without their first `dropped` arguments. A call stays as it
// is if the first of those is not zero.
void Rename(llvm::Module& module, const char* from, const char* to, unsigned dropped);

// Undoes what LLVM 21 and 22 added to the language.
void Downgrade(llvm::Module& module);

}  // namespace kiln::ir
