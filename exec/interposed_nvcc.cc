// Takes an nvcc process's work before its main function starts.
#include <unistd.h>

#include "interposer.h"
#include "kiln/codegen/tool_calls/command_line.h"
#include "kiln/support/file.h"
#include "session_client.h"

namespace kiln::exec {
namespace {

Strings OwnArguments() {
  const Result<std::string> text = ReadFile("/proc/self/cmdline");
  Strings words;
  for (size_t start = 0, end = 0; text && start < text->size(); start = end + 1) {
    end = text->find('\0', start);
    if (start > 0) words.push_back(text->substr(start, end - start));
  }
  return words;
}

void InterposeNvcc() {
  ToolCall call = {
      .tool = Tool::kNvcc, .path = RealPath("/proc/self/exe"), .arguments = OwnArguments()};
  if (OnlyAsksNvcc(call.arguments)) return;
  const ToolResult result = Offer(std::move(call));
  if (!result.artifact && !result.error) return;
  const std::string log =
      result.error ? Fmt("kiln: error: {}\n", result.error->message) : result.artifact->log();
  std::ignore = WriteAll(STDERR_FILENO, log, "");
  _exit(result.error ? 1 : 0);
}

}  // namespace
}  // namespace kiln::exec

void kiln_interpose_nvcc() { kiln::exec::InterposeNvcc(); }
