// Cuts one source of many kernels into sources that compile apart, and joins what they give.
// All of it is pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/text.h"

namespace kiln::nvrtc {

struct KernelGroups {
  struct Group {
    std::string_view text;
    size_t first_line = 0;
  };
  std::string_view common;  // All that stands before the first kernel's definition.
  std::vector<Group> groups;

  std::string SourceOf(size_t group) const;
};

// Nothing unless the source is large, ends in plain kernel definitions, and has no helper that a
// compiler might treat differently for having fewer callers. It depends on the source alone.
std::optional<KernelGroups> GroupKernels(std::string_view source);

// Nothing if the modules hold anything but kernels and equal declarations of constant tables or
// dynamic shared memory: the whole source might then have compiled differently.
std::optional<std::string> JoinPtx(const Strings& modules);

// The diagnostics of the common text that every group has, then each group's own.
std::string JoinDiagnostics(const Strings& logs, const std::string& name, size_t common_lines);

}  // namespace kiln::nvrtc
