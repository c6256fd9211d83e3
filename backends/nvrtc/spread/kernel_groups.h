// Cuts one source of many kernels into sources that compile apart. All of it is pure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/backends/nvrtc/source/survey.h"

namespace kiln::nvrtc {

struct KernelGroups {
  struct Group {
    std::string_view text;
    size_t first_line = 0;
  };
  std::string_view common;  // All that stands before the first kernel's definition.
  std::vector<Group> groups;
  size_t kernel_count = 0;

  std::string SourceOf(size_t group) const;
};

// Takes a large source that is a few small helpers and then only kernels, none of which names
// another. The error says what else it found. An edit of one kernel changes at most two groups.
Result<KernelGroups> GroupKernels(std::string_view source, const Survey& survey);

}  // namespace kiln::nvrtc
