// What the preloaded library asks of the client, apart from the calls of NVRTC and nvcc.
#include <atomic>

#include "build_folder.h"
#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/exec/client_interface.h"
#include "kiln/exec/program_caches.h"
#include "offer.h"

using kiln::ToolCall;
using kiln::ToolResult;

int kiln_client_check_build_folder() { return kiln::exec::CheckBuildFolder() ? 1 : 0; }

int kiln_client_report_bypass(const char* name, const char* reason) {
  const ToolResult result = kiln::exec::Offer({.action = ToolCall::Action::kReportBypass,
                                               .source = {.name = name},
                                               .bypass_reason = reason});
  return kiln::exec::PrintError(result) ? 0 : 1;
}

const char* kiln_client_cache_variable(const char* name, const char* value) {
  ToolCall call = {.action = ToolCall::Action::kListOverrides,
                   .environment = kiln::ProgramEnvironment()};
  const auto session = kiln::SessionLink::Find(call.environment);
  if (!session) return value;
  const kiln::Result<ToolResult> result = AskSession(*session, call);
  if (!result) return value;
  const auto own =
      kiln::exec::CacheVariableFor(name, call.environment, result->stamp, session->folder);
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
