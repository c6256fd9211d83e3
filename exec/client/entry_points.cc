// What the preloaded library asks of the client, apart from the calls of programs such as nvcc.
#include <array>
#include <atomic>

#include "build_folder.h"
#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/exec/client_interface.h"
#include "kiln/exec/program_caches.h"
#include "library_call.h"
#include "offer.h"

using kiln::ToolCall;
using kiln::ToolResult;

int kiln_client_answer(const kiln_call* call) {
  using namespace kiln::exec;
  // One version of a function may call another through the library's own table of symbols.
  static thread_local const kiln_library* answering = nullptr;
  if (answering == call->library) return LibraryCall(*call).Forward();
  const kiln_library* outer = std::exchange(answering, call->library);
  constexpr std::array kAnswers = {AnswerNvrtc, AnswerNvvm, AnswerNvjitlink, AnswerDriver};
  const int status = kAnswers[call->library->api](*call);
  answering = outer;
  return status;
}

void kiln_client_pause(int is_on) { kiln::exec::PauseNvrtc(is_on != 0); }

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
