// IR has integers of every width, and PTX declares only those of 8, 16, 32, 64 and 128 bits.
#pragma once

#include <llvm/IR/Module.h>

namespace kiln::ir {

// Gives each kernel's parameter and each variable of another width the type that it takes up in
// memory, and likewise the integers and vectors within an initial value. A kernel ignores the
// surplus bits of its argument. Returns whether there was any.
bool WidenOddIntegers(llvm::Module& module);

}  // namespace kiln::ir
