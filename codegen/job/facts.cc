#include "kiln/codegen/job/facts.h"

#include <algorithm>

namespace kiln {

const UsedOption* FindUsed(const std::vector<UsedOption>& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &UsedOption::name);
  return found != options.end() ? &*found : nullptr;
}

std::vector<const FileSet*> Facts::Files() const {
  std::vector sets = {&dependencies.own_files, &dependencies.toolkit_files, own_files_of_hit.get(),
                      toolkit_files_of_hit.get()};
  std::erase(sets, nullptr);
  return sets;
}

}  // namespace kiln
