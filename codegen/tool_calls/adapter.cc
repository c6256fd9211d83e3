#include "kiln/codegen/tool_calls/adapter.h"

#include <algorithm>
#include <array>

#include "kiln/support/file.h"

namespace kiln {

Reading ToolAdapter::Read(const ToolCall& call, const CallPolicy& users_policy,
                          const Setup& /*setup*/) const {
  const Strings arguments = ArgumentsOf(call);
  Result<CommandLine> line = CommandLine::Parse(call.tool, arguments);
  // A hook's user may add any flag through the host, and must not lose their options by that.
  if (line || !call.is_from_hook || users_policy.overrides.empty()) return {std::move(line)};
  return {CommandLine::Parse(call.tool, arguments, /*is_lenient=*/true)};
}

const ToolAdapter* AdapterFor(Tool tool) {
  switch (tool) {
    case Tool::kNvrtc:
      return &NvrtcAdapter();
    case Tool::kNvcc:
      return &NvccAdapter();
    case Tool::kPtxas:
      return &PtxasAdapter();
    case Tool::kNvvm:
      return &NvvmAdapter();
    case Tool::kNvjitlink:
      return &NvjitlinkAdapter();
  }
  return nullptr;
}

std::optional<Tool> ToolNamed(std::string_view name) {
  for (const Tool tool : {Tool::kNvrtc, Tool::kNvcc, Tool::kPtxas, Tool::kNvvm, Tool::kNvjitlink}) {
    if (name == AdapterFor(tool)->backend()) return tool;
  }
  return std::nullopt;
}

Result<Source> ReadInputFile(const ParsedCall& parsed, Format format) {
  const std::string path = JoinPath(parsed.call.folder, parsed.line.input);
  if (IsPrivateToProcess(path) || !IsFile(path)) {
    return Invalid("its input is not a file of {}", FormatName(format));
  }
  const std::string& name = parsed.call.source.name;
  Source source = {.format = format, .name = name.empty() ? parsed.line.input : name};
  KILN_TRY(source.bytes, ReadFile(path));
  return source;
}

Result<int> DefaultArch(int toolkit_version) {
  const int major = toolkit_version / 1000;
  if (major != 12 && major != 13) return Invalid("it names no architecture");
  return major == 12 ? 52 : 75;
}

bool IsPrivateToProcess(std::string_view path) {
  return std::ranges::any_of(
      std::array{"/proc/self/", "/proc/thread-self/", "/dev/fd/", "/dev/std"},
      [&](const char* start) { return path.starts_with(start); });
}

}  // namespace kiln
