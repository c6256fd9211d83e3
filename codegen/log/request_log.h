// The file that the option log_file names: one line of JSON for each request. docs/exec.md has its
// format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/support/text.h"

namespace kiln {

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
