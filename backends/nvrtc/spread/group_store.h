// Keeps the PTX of each group of a spread source in the work folder, so that a source which comes
// again with one kernel changed compiles only that kernel's group.
#pragma once

#include <optional>
#include <string>

#include "kiln/backends/nvrtc/library/library.h"
#include "kiln/backends/nvrtc/spread/kernel_groups.h"

namespace kiln::nvrtc {

struct CompiledGroup {
  std::string ptx;
  std::string log;
  uint64_t first_line = 0;  // Where the group started when the log was written.
  void Fields(auto& archive) { archive(ptx, log, first_line); }
};

// Any trouble reads as an absent group.
class GroupStore {
 public:
  // `common` is the program of the text that all groups share, and `headers` what it read.
  GroupStore(const Step& step, const Program& common, const Strings& headers);

  std::optional<CompiledGroup> Find(const KernelGroups::Group& group) const;
  void Keep(const KernelGroups::Group& group, const CompiledGroup& compiled) const;

 private:
  std::string PathOf(const KernelGroups::Group& group) const;

  std::string folder_;  // Empty if nothing is kept.
  std::string source_name_;
  Hasher common_;
};

}  // namespace kiln::nvrtc
