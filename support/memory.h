// How much memory the calling process may use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace kiln {

// The tightest memory limit among the process's control groups, of version 1 or 2.
class ContainerMemory {
 public:
  // Nothing if no limit is set. `root` stands for "/" in tests.
  static std::optional<ContainerMemory> Find(const std::string& root = "");

  uint64_t limit() const { return limit_; }
  // What the group's processes hold and the kernel cannot reclaim. 0 if it does not say.
  uint64_t Used() const;

 private:
  ContainerMemory(std::string folder, uint64_t limit) : folder_(std::move(folder)), limit_(limit) {}

  std::string folder_;
  uint64_t limit_;
};

// The container's limit, or the machine's memory if that is less.
uint64_t UsableMemory();

// How much of that is not in use, or could be reclaimed.
uint64_t AvailableMemory();

// Whether a limit such as `ulimit -v` is set.
bool AddressSpaceIsLimited();

}  // namespace kiln
