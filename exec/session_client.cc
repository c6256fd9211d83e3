#include "session_client.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>

#include "kiln/codegen/workers/shared_pool.h"
#include "kiln/config/variables.h"
#include "kiln/support/this_process.h"

namespace kiln::exec {
namespace {

void Print(const std::string& message) {
  std::ignore = WriteAll(STDERR_FILENO, Fmt("kiln: warning: {}\n", message), "");
}

// A killed session leaves its folder, where the first process to notice leaves a mark.
void TellOfLoss(const std::string& folder) {
  static std::atomic<bool> has_told = false;
  if (has_told.exchange(true)) return;
  const Descriptor mark(open((folder + "/told").c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (mark || errno != EEXIST) {
    Print("kiln exec is out of reach, so compiles go to the real tools, without Kiln's options");
  }
}

}  // namespace

ToolResult Offer(ToolCall call, const std::string& bypass_reason) {
  call.environment = CurrentEnvironment();
  const std::string folder = Variable(call.environment, kSessionVariable);
  if (folder.empty()) return {};  // Its parent has offered the call to Kiln already.
  if (!TellSession(folder, "")) {
    TellOfLoss(folder);
    const Result<Toggles> toggles = TogglesOf(call);
    if (!toggles || !toggles->strict || toggles->values.empty()) return {};
    return {.error = Invalid("kiln exec is out of reach, which is an error under strict=true")};
  }
  ToolResult result =
      bypass_reason.empty() ? CompileToolCall(call) : BypassToolCall(call, bypass_reason);
  for (const std::string& warning : result.warnings) {
    if (!TellSession(folder, warning)) Print(warning);
  }
  return result;
}

}  // namespace kiln::exec
