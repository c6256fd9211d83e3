#include "offer.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>

#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln::exec {
namespace {

// A killed session leaves its folder, where the first process to notice leaves a mark.
bool IsFirstToNotice(const SessionLink& session) {
  static std::atomic<bool> has_noticed = false;
  if (has_noticed.exchange(true)) return false;
  const std::string path = session.folder + "/told";
  const Descriptor mark(open(path.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return mark || errno != EEXIST;
}

// The session's judge cannot be asked, so this goes by the verdict that it gave at its start.
ToolResult WithoutSession(const SessionLink& session, const Environment& environment,
                          const Error& cause) {
  using Loss = SessionLink::Loss;
  const bool loses_options = session.loss >= Loss::kOptions || session.HasOwnVariables(environment);
  const bool is_sandboxed = cause.code == ErrorCode::kUnsupported;
  const std::string text =
      Fmt("kiln exec is out of reach{}, so compiles go to the real tools, without Kiln's options",
          is_sandboxed ? Fmt(" ({})", cause.message) : "");
  if ((loses_options || !is_sandboxed) && IsFirstToNotice(session)) {
    std::ignore = WriteAll(STDERR_FILENO, Fmt("kiln: warning: {}\n", text), "");
  }
  const bool is_strict =
      ParseBoolean(Variable(environment, "KILN_STRICT")).value_or(session.loss == Loss::kError);
  if (!loses_options || !is_strict) return {};
  return {ToolResult::Ending::kFailed, Invalid("{}\nThat is an error under strict=true", text)};
}

}  // namespace

ToolResult Offer(ToolCall call) {
  const Environment environment = call.environment = ProgramEnvironment();
  const std::optional<SessionLink> session = SessionLink::Find(environment);
  if (!session) return {};
  Result<ToolResult> result = AskSession(*session, std::move(call));
  if (!result) return WithoutSession(*session, environment, result.error());
  WriteOutputFiles(*result);
  return std::move(*result);
}

bool PrintError(const ToolResult& result) {
  if (result.ending != ToolResult::Ending::kFailed) return false;
  std::ignore = WriteAll(STDERR_FILENO, Fmt("kiln: error: {}\n", result.error.message), "");
  return true;
}

void BypassTimer::Report() const {
  if (!bypass_) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  Offer({.action = ToolCall::Action::kReportBypass,
         .source = {.name = bypass_->name},
         .bypass_reason = bypass_->reason,
         .kept_options = bypass_->kept_options,
         .seconds = bypass_->seconds + elapsed.count()});
}

}  // namespace kiln::exec
