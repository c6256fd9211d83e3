#pragma once

#include <llvm/Support/raw_ostream.h>

#include <string>

namespace kiln::ir {

// A module, an instruction or a type as LLVM writes it in textual IR.
std::string Printed(const auto& what) {
  std::string text;
  llvm::raw_string_ostream(text) << what;
  return text;
}

}  // namespace kiln::ir
