// Reads what stands before the kernels of a source that is to be spread.
//
// A compiler may inline a function into a few callers and not into many, and it lays out a shared
// variable by all the kernels that use it. So only small functions that call no other function of
// the source are taken, along with aliases, plain structs and macros whose brackets are balanced.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "kiln/backends/nvrtc/source/survey.h"

namespace kiln::nvrtc {

inline constexpr std::string_view kTypeDeclarations = "typedef using struct union class enum";

class Helpers {
 public:
  explicit Helpers(const Survey& survey) : survey_(survey) {}

  // Takes the directive or declaration at that token, and returns the index of the token after it.
  Result<size_t> Read(size_t at);
  // Checks what was read against itself, and against the macros of the flags.
  Status Finish();

 private:
  Status ReadDirective(const Directive& directive);
  Result<size_t> ReadMacroCall(size_t at);
  // Returns the size of the declaration that `tokens` start with.
  Result<size_t> ReadDeclaration(std::span<const Token> tokens);

  const Survey& survey_;
  int open_conditionals_ = 0;
  std::multimap<std::string_view, const Directive*> macros_;
  std::set<std::string_view> functions_, called_, mentioned_;
};

}  // namespace kiln::nvrtc
