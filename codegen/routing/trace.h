// What one pass along a route has gathered.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/codegen/routing/job.h"
#include "kiln/support/arch.h"

namespace kiln {

struct Trace {
  Arch arch;
  Strings route;
  std::vector<Explanation::Step> steps;
  std::string log;
  Strings honoured;
  std::vector<Outcome::Excuse> excuses;
  Strings warnings;
  Strings kernels;  // They must reach the output.
  std::vector<LoweredName> names;
  std::optional<int64_t> register_cap;
  std::string register_cap_origin;
  bool cacheable = true;
  bool busy = false;
  bool failure_is_in_doubt = false;  // Of the last step: another backend may take its input.
};

}  // namespace kiln
