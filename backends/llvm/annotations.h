// LLVM 22 turns !nvvm.annotations into attributes as it reads them. libNVVM wants annotations.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <string_view>

namespace kiln::ir {

// Turns each such attribute back into an annotation.
void RestoreAnnotations(llvm::Module& module);

// For text with typed pointers, which goes to libNVVM as it is: the metadata to append, for what
// the text says in a form that the old libNVVM ignores. `module` is what it was read as.
std::string MissingTypedAnnotations(std::string_view text, const llvm::Module& module);

}  // namespace kiln::ir
