// Shares a machine's cores among the compiles of all its processes.
#pragma once

#include <vector>

#include "kiln/support/file.h"

namespace kiln {

// Marks cores as taken, by names in the kernel's abstract socket namespace: there is no file, and a
// dead holder's claim ends with it. Nothing is ever sent or received.
class CoreClaim {
 public:
  // Up to `most` of the cores that the thread may use and that nobody else has claimed.
  explicit CoreClaim(int most);
  CoreClaim(const CoreClaim&) = delete;
  CoreClaim& operator=(const CoreClaim&) = delete;
  ~CoreClaim();

  // Keeps this thread and those that it starts on the claimed cores, or on one core if none was
  // free, until the claim ends.
  void Confine();
  size_t size() const { return claimed_.size(); }

 private:
  std::vector<int> allowed_, claimed_;
  std::vector<Descriptor> names_;
  bool is_confined_ = false;
};

}  // namespace kiln
