// The file that the option log_file names: one line of JSON for each request. docs/exec.md has its
// format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/support/text.h"

namespace kiln {

// The words by which a reader of the log finds the warning that a rule has taken a whole module.
inline constexpr std::string_view kHoldsForAll = "holds for every kernel of";

struct NamedKernel {
  // The C++ name if there is one, and else the symbol.
  const std::string& ReadableName() const { return cpp_name.empty() ? name : cpp_name; }
  // A pattern that matches this kernel alone.
  std::string Label() const { return ReadableName() + "@" + digest; }
  // That of its folder below the `dump_dir` of a rule.
  std::string FolderName() const;

  std::string name;  // Its symbol.
  std::string cpp_name;
  std::string digest;  // The same in each run, and under each policy.
  // These are 0 for PTX. For several archs they are the largest.
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  uint32_t spills = 0;  // Instructions that move a register to or from local memory.
  Strings rules;        // The patterns that match it.
};

struct LogLine {
  std::string name;
  std::optional<bool> ok;  // Unknown for a bypass.
  std::string cache = "off";
  std::string miss_reason;
  Strings route;
  double start = 0;  // Seconds since 1970.
  double seconds = 0;
  int64_t pid = 0;
  int64_t thread = 0;
  std::string arch;
  std::string input;  // A digest of the sources, by which a report finds their other compiles.
  Strings warnings;
  Strings no_effect;  // Those of the warnings that `strict` makes an error.
  Strings shortcuts;
  std::optional<double> saved_seconds;  // By the cache, or by the shortcuts that have an estimate.
  std::string error;
  std::string bypass;  // Why the request went around Kiln.
  std::vector<NamedKernel> kernels;

  // Fills in the times and the numbers of a request that the calling thread ends now.
  void EndAfter(double elapsed_seconds);
};

// One write, so that the lines of several processes never mix.
Status AppendToLog(const std::string& path, const LogLine& line);

struct RequestLog {
  std::vector<LogLine> lines;
  std::vector<size_t> unreadable;  // Line numbers, as of a line that a full disk cut off.
};
Result<RequestLog> ReadLog(const std::string& path);

}  // namespace kiln
