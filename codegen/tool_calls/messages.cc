#include "kiln/codegen/tool_calls/messages.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "kiln/codegen/job/public_fields.h"
#include "kiln/support/file.h"
#include "kiln/support/wire.h"

namespace kiln {

void Fields(auto& archive, ToolCall& v) {
  archive(v.action, v.tool, v.path, v.arguments, v.source, v.cubin, v.bypass_reason, v.folder,
          v.process, v.thread, v.environment, v.is_from_hook, v.tvm_variables, v.defaults, v.target,
          v.options, v.kept_options, v.seconds, v.reports_end, v.inputs);
}
void Fields(auto& archive, ToolResult::Output& v) { archive(v.name, v.bytes); }
void Fields(auto& archive, ToolResult::Override& v) { archive(v.name, v.value); }
void Fields(auto& archive, ToolResult::Bypass& v) {
  archive(v.name, v.reason, v.kept_options, v.seconds);
}
void Fields(auto& archive, ToolResult& v) {
  archive(v.ending, v.error, v.warnings, v.files, v.buffers, v.names, v.log, v.contents, v.cache,
          v.overrides, v.stamp, v.uses_cache, v.bypass, v.arguments, v.known_module);
}

namespace {

// A hook may come from another release than `kiln exec`. Raise it with any change to the messages.
constexpr uint32_t kMessageVersion = 3;

// A build system would take half an object for a finished one. So an object replaces its file, as
// an assembler's does, and no signal arrives until it is whole.
Status WriteOutputFile(const std::string& path, std::string_view bytes) {
  sigset_t all, before;
  sigfillset(&all);
  const auto status = StatLink(path);
  if (status && !status->is_file) return WriteFile(path, bytes);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  Status written = path.ends_with(".o") ? PublishFile(path, bytes) : WriteFile(path, bytes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return written;
}

}  // namespace

std::optional<ToolCall> DecodeToolCall(std::string_view bytes) {
  uint32_t version = 0;
  ToolCall call;
  if (!Decode(bytes, version, call) || version != kMessageVersion) return std::nullopt;
  return call;
}

std::string EncodeToolCall(const ToolCall& call) { return Encode(kMessageVersion, call); }

std::string EncodeToolResult(const ToolResult& result) { return Encode(result); }

Result<ToolResult> AskSession(const SessionLink& session, ToolCall call,
                              const std::function<bool()>& gives_up) {
  if (!session.SharesSandbox()) {
    return Error{ErrorCode::kUnsupported, "this process has other mounts or rights than kiln exec"};
  }
  // No path is found below this one, as none is below a working folder that has been removed.
  call.folder = CurrentFolder().empty() ? "/dev/null" : CurrentFolder();
  call.process = getpid();
  call.thread = syscall(SYS_gettid);
  KILN_TRY(const std::string answer, session.Ask(kToolSocket, EncodeToolCall(call), gives_up));
  ToolResult result;
  if (!Decode(answer, result)) return Error{ErrorCode::kCorrupt, "its answer is damaged"};
  return result;
}

void WriteOutputFiles(ToolResult& result) {
  for (const auto& [path, bytes] : result.files) {
    const Status written = WriteOutputFile(path, bytes);
    if (written) continue;
    result.ending =
        result.overrides.empty() ? ToolResult::Ending::kLeftToTool : ToolResult::Ending::kFailed;
    result.error = written.error();
    return;
  }
}

}  // namespace kiln
