// What --json prints. Each function returns one line.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kiln/cli/log_summary.h"
#include "kiln/codegen/explanation.h"
#include "kiln/codegen/inventory.h"
#include "kiln/support/text.h"

namespace kiln::cli {

// `images` is one artifact, or a bundle's, or empty with a failed `status`.
std::string BuildJson(const std::string& input, const std::string& output,
                      std::span<const Artifact> images, const Status& status);
std::string InspectJson(std::span<const Artifact> images);
std::string ExplainJson(const Explanation& explanation);
std::string BackendJson(const BackendInfo& backend, const Strings& reads, const Strings& writes);
std::string OptionJson(const OptionInfo& option);
std::string CacheJson(const CacheInfo& cache);
std::string CheckJson(const std::string& name, bool ok, const std::string& detail);
struct WarmingTotals {
  size_t requests = 0;
  size_t compiled = 0;
  size_t cached = 0;
  size_t skipped = 0;
  double seconds = 0;
};
std::string WarmingJson(const WarmingTotals& totals);
// In quotes, and without a line end.
std::string JsonString(const std::string& text);
std::string SummaryJson(const LogSummary& summary);
// In the Trace Event Format, which Perfetto opens.
std::string TimelineJson(const std::vector<LogLine>& lines);
std::string RunJson(const std::string& kernel, int launches, double microseconds);

}  // namespace kiln::cli
