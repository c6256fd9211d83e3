// Makes one module whose kernels have different policies. artifact/ptx_mix.h has the method.
#pragma once

#include <set>
#include <vector>

#include "kiln/codegen/rules/compiles.h"

namespace kiln {

// The kernels of a module that have one policy.
struct KernelGroup {
  std::vector<Setting> rules;
  std::set<std::string> kernels;  // As `StableSymbol` gives them.
  Policy policy;
};

struct Mixed {
  Facts facts;
  std::vector<Verdict> verdicts;  // Of each compile, or just of one that is not done.
};

// There are at least two groups, and they differ only in options that hold kernel by kernel. The
// error says why the module cannot be mixed.
Result<Mixed> Mix(const std::vector<KernelGroup>& groups, Compiles& compiles);

}  // namespace kiln
