// Intrinsics of other LLVMs than 22, in the forms that it has.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <string_view>

namespace kiln::ir {

// LLVM's reader would make the old atomic intrinsics sequentially consistent, though they are
// relaxed. This hides them from it, for `TranslateIntrinsics`.
std::string HideOldAtomicIntrinsics(std::string_view text);

// Call it before verifying. A call that it cannot translate stays as it is.
void TranslateIntrinsics(llvm::Module& module);

// Whether the atomic instruction is a call in the text.
bool WasIntrinsic(const llvm::Instruction& atomic);

}  // namespace kiln::ir
