// GPU architectures, and which code runs on which device.
#pragma once

#include <string>
#include <string_view>

#include "kiln/support/result.h"

namespace kiln {

struct Arch {
  int number = 0;           // 90 for compute capability 9.0.
  char suffix = 0;          // 'a' (this device only), 'f' (this family) or none.
  bool is_virtual = false;  // compute_90, which stands for PTX.

  // Takes sm_90a, SM90, 90, 9.0a, compute_90 and their like.
  static Result<Arch> Parse(std::string_view text);

  std::string Name() const { return is_virtual ? Virtual() : Real(); }
  std::string Real() const;     // "sm_90a"
  std::string Virtual() const;  // "compute_90a"
  // Whether a cubin, or for a virtual arch PTX, runs on a device such as 90.
  bool RunsOn(int device) const;
};

}  // namespace kiln
