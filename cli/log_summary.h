// What the lines of a request log add up to.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kiln/codegen/log/request_log.h"

namespace kiln::cli {

struct LogSummary {
  static LogSummary Of(const std::vector<LogLine>& lines);

  // One line, without its end.
  std::string Totals() const;

  struct Saving {
    size_t requests = 0;
    size_t measured = 0;      // Against a plain compile of the same input in the log.
    size_t estimated = 0;     // By the cache or the backend.
    double seconds = 0;       // That those two kinds saved, less what they cost.
    double cost_seconds = 0;  // By which the slower ones among them were slower.
  };

  size_t compiles = 0;  // With the failures.
  size_t hits = 0;
  size_t failures = 0;
  size_t bypasses = 0;
  double seconds = 0;
  std::vector<LogLine> slowest;
  // Each once, as it was last compiled. Those with the most spills, and then registers, come first.
  std::vector<NamedKernel> kernels;
  std::map<std::string, Saving> savings;  // By the shortcuts that a request took together.
  std::map<std::string, size_t> no_effect;
  std::map<std::string, size_t> bypass_reasons;
  double bypass_seconds = 0;
  std::map<std::string, size_t> miss_reasons;
};

}  // namespace kiln::cli
