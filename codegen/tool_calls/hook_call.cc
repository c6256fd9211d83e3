#include "kiln/codegen/tool_calls/hook_call.h"

#include <pthread.h>

#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/codegen/tool_calls/tool_service.h"

namespace kiln {
namespace {

ToolService& OwnService() {
  // Never destroyed, since threads may compile while the process exits.
  static ToolService* service = [] {
    // A child leaves its parent's engines untouched: their threads are gone.
    pthread_atfork(nullptr, nullptr, [] { service = new ToolService; });
    return new ToolService;
  }();
  return *service;
}

ToolResult AskSessionOrSelf(const ToolCall& call, const Deadline& deadline) {
  if (const std::optional<SessionLink> session = SessionLink::Find(call.environment)) {
    Result<ToolResult> result = AskSession(*session, call, [&] { return deadline.Poll(); });
    if (result) return std::move(*result);
    if (deadline.HasPassed()) return {ToolResult::Ending::kFailed, result.error()};
  }
  return OwnService().Answer(call, {deadline});
}

}  // namespace

ToolResult AnswerHookCall(ToolCall call, const Target& target, const CompileOptions& options) {
  // A host that gives its tool an environment of its own does not mean to change Kiln's policy.
  const bool is_given = !call.environment.empty();
  for (const auto& variable : ProgramEnvironment()) {
    if (!is_given || variable.first.starts_with("KILN_")) call.environment.insert(variable);
  }
  call.is_from_hook = true;
  call.target = target.attributes();
  call.options = options.options;
  call.defaults = options.defaults;
  ToolResult result = AskSessionOrSelf(call, {.stop = options.stop, .on_wait = options.on_wait});
  WriteOutputFiles(result);
  return result;
}

}  // namespace kiln
