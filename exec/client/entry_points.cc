// What the preloaded library asks of the client, apart from NVRTC's API.
#include <unistd.h>

#include <atomic>

#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/exec/client_interface.h"
#include "kiln/exec/program_caches.h"
#include "kiln/support/file.h"
#include "offer.h"

namespace {

using kiln::ToolCall;
using kiln::ToolResult;

// Returns whether the call has failed.
bool PrintError(const ToolResult& result) {
  if (result.ending != ToolResult::Ending::kFailed) return false;
  std::ignore =
      kiln::WriteAll(STDERR_FILENO, kiln::Fmt("kiln: error: {}\n", result.error.message), "");
  return true;
}

}  // namespace

void kiln_client_nvcc(const char* path, int count, char** words) {
  // A hook sets this for a call that it has offered to Kiln already.
  if (kiln::CurrentEnvironment().contains("KILN_EXEC_OFFERED") || count < 2) return;
  const ToolResult result = kiln::exec::Offer(
      {.tool = kiln::Tool::kNvcc, .path = path, .arguments = {words + 1, words + count}});
  if (PrintError(result)) _exit(1);
  if (result.ending != ToolResult::Ending::kDone) return;
  std::ignore = kiln::WriteAll(STDERR_FILENO, result.log, "");
  _exit(0);
}

int kiln_client_report_bypass(const char* name, const char* reason) {
  const ToolResult result = kiln::exec::Offer({.action = ToolCall::Action::kReportBypass,
                                               .source = {.name = name},
                                               .bypass_reason = reason});
  return PrintError(result) ? 0 : 1;
}

const char* kiln_client_cache_variable(const char* name, const char* value) {
  ToolCall call = {.action = ToolCall::Action::kListOverrides,
                   .environment = kiln::ProgramEnvironment()};
  const auto session = kiln::SessionLink::Find(call.environment);
  if (!session) return value;
  const kiln::Result<ToolResult> result = AskSession(*session, std::move(call));
  if (!result) return value;
  const auto own = kiln::exec::CacheVariableFor(name, value != nullptr ? value : "", result->stamp,
                                                session->folder);
  if (!own || (value != nullptr && *own == value)) return value;
  // As with getenv, the text stays for good. A list keeps it in a leak checker's sight.
  struct Kept {
    std::string text;
    Kept* earlier;
  };
  static std::atomic<Kept*> latest;
  auto* kept = new Kept{*own, nullptr};
  kept->earlier = latest.exchange(kept);
  return kept->text.c_str();
}
