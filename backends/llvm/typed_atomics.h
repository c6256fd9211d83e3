// Lowers atomics in text with typed pointers, which LLVM 22 can read but cannot write.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <string_view>

#include "kiln/backends/common/step.h"

namespace kiln::ir {

// Turns each instruction that libNVVM's old generation would weaken into a call of a function that
// is appended to the text. `module` is what the text was read as. Declines where that cannot be
// done.
StepResult<std::string> LowerTypedAtomics(std::string_view text, const llvm::Module& module,
                                          const Arch& arch);

}  // namespace kiln::ir
