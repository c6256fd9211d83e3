// Runs the commands of a plan that follow the preprocessor. With spare cores and memory, those that
// do not need one another's output overlap.
#pragma once

#include <optional>
#include <span>

#include "kiln/backends/nvcc/parking/parking.h"
#include "kiln/backends/nvcc/plan/plan.h"

namespace kiln::nvcc {

struct Schedule {
  const Plan& plan;
  std::span<const std::string> preprocessed;  // By the index of the command that made each.
  std::string quoted_name;                    // Of the source.
  Parking* parking = nullptr;                 // Null where that is not allowed.
  bool may_overlap = false;                   // The plan's environment preloads Kiln's library.
  std::optional<int64_t> register_cap;
  const Descriptor* standard_output = nullptr;  // If null, it is a part of each log.
  // Empty, or PTX for each device front end, whose kernels replace those that it writes.
  std::vector<std::string_view> replacements;
  bool keeps_ptx = false;
};

struct CommandEnd {
  Result<std::string> log = std::string();
  std::string note;      // For `kiln explain`.
  std::string shortcut;  // The one that it took, if any.
  std::optional<std::chrono::milliseconds> saved;
  bool has_parked = false;
  Strings uncapped_kernels;
  std::string assembled_ptx;  // With `keeps_ptx`, what ptxas has made its cubin of.
};

// One for each command. As in nvcc, what follows the first failure does not count.
std::vector<CommandEnd> RunAfterPreprocessor(const Schedule& schedule);

}  // namespace kiln::nvcc
