// Sends a module's math calls to the libdevice functions that the policy asks for.
#pragma once

#include <llvm/IR/Module.h>

#include <string>

#include "kiln/backends/llvm/reader.h"

namespace kiln::ir {

// Turns llvm.exp and its kin, frem and calls of the C library's names into calls of libdevice.
// In a part of a link, another part's definition of such a name wins. Returns the first of them
// that it met, or "".
std::string MapToLibdevice(llvm::Module& module, bool is_part);

struct MathOverrides {
  // Definitions that win over libdevice's, in the typed-pointer text that every reader takes.
  std::string text;
  Strings names;
};

// The fast or the reference version of each transcendental that the module calls.
Result<MathOverrides> OverrideMath(const llvm::Module& module, const Step& step,
                                   const std::string& libdevice, Context& context);

// Puts them in place of the module's own declarations or copies.
Status LinkOverrides(llvm::Module& module, const MathOverrides& overrides, Context& context);

// Links, as internal functions, whatever `module` needs of `library`.
Status LinkNeeded(llvm::Module& module, std::unique_ptr<llvm::Module> library);

}  // namespace kiln::ir
