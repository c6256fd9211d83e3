#include "kiln/codegen/job/facts.h"

#include <algorithm>

namespace kiln {

const UsedOption* FindUsed(const std::vector<UsedOption>& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &UsedOption::name);
  return found != options.end() ? &*found : nullptr;
}

}  // namespace kiln
