// The one way from a program's process to the `kiln exec` above it.
#pragma once

#include <chrono>

#include "kiln/codegen/tool_calls/tool_call.h"

namespace kiln::exec {

// Sends the call with the process's environment, and writes the result's files. `kiln exec` prints
// the warnings, since a program may parse or drop its tools' standard error. Where `kiln exec` is
// out of reach, the call is left to the tool, and the user is told of options that are lost.
ToolResult Offer(ToolCall call);

// Prints the error of a call that has failed, and returns whether it has.
bool PrintError(const ToolResult& result);

// Times the real tool, for a call with `reports_end` that has been left to it.
class BypassTimer {
 public:
  explicit BypassTimer(const ToolResult& result) : bypass_(result.bypass) {}
  // Gives the log its line, if it wants one.
  void Report() const;

 private:
  std::optional<ToolResult::Bypass> bypass_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace kiln::exec
