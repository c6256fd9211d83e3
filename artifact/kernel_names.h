// Finds kernels by their symbols and by the C++ names that those stand for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"

namespace kiln {

struct CppName {
  std::string name;        // "ops::fill<float, 4>"
  std::string parameters;  // "float*, int"
};

// Nothing for an extern "C" symbol, and for one that the C++ runtime cannot demangle.
std::optional<CppName> Demangle(const std::string& symbol);

// A symbol with internal linkage holds an id that may differ between two compiles of one source.
// This is the same for both: the demangled symbol, without that id.
std::string StableSymbol(const std::string& symbol);

// Tells which rules are for one kernel. docs/kernels.md has the forms of a pattern.
class KernelMatcher {
 public:
  KernelMatcher(const std::string& symbol, std::string digest);
  // Another name that the kernel goes by, such as a name expression.
  void AddName(const std::string& name);
  bool Matches(std::string_view pattern) const;

 private:
  std::string digest_;
  std::vector<std::string> forms_;
};

// The `kernels` are sorted by name. Null if none has the symbol.
const KernelInfo* FindBySymbol(std::span<const KernelInfo> kernels, std::string_view symbol);

// All that `name` can mean. It may leave out leading namespaces, the template arguments and the
// parameters of a name such as "ops::fill<float, 4>(float*, int)".
std::vector<const KernelInfo*> FindByCppName(std::span<const KernelInfo> kernels,
                                             std::string_view name);

}  // namespace kiln
