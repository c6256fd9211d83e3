// The search of `kiln bisect`. It is pure: a test stands for a run of the command.
#pragma once

#include <functional>
#include <vector>

#include "kiln/config/setting.h"

namespace kiln::cli {

// Whether the command behaves as it does with the option, when only these candidates have it.
using KernelTest = std::function<Result<bool>(const std::vector<size_t>& candidates)>;

// Finds candidates, of `count`, that together pass the test, and of which none can be left out. It
// takes about log2(count) + 1 tests for each. The empty set is known to fail. The result is empty
// if all the candidates together fail too.
Result<std::vector<size_t>> FindCulprits(size_t count, const KernelTest& test);

struct Narrowed {
  std::vector<Setting> settings;
  Strings parts;  // What these come to, in words. Empty if nothing could be left out.
};

// Splits bundles such as fast_math into their parts, and leaves out each that the test passes
// without.
Result<Narrowed> Narrow(const std::vector<Setting>& settings,
                        const std::function<Result<bool>(const std::vector<Setting>&)>& test);

}  // namespace kiln::cli
