// libNVVM, as a program such as Numba calls it through its C API.
#include "kiln/codegen/tool_calls/own_flags.h"

namespace kiln {
namespace {

class LibNvvm final : public OwnFlagsAdapter {
 public:
  const char* backend() const override { return "nvvm"; }

  void ChooseTool(const ToolCall& call, const CommandLine& /*line*/, Host& host) const override {
    host.toolchain.path = call.path;
  }

  Result<std::vector<Source>> ReadSources(const ParsedCall& parsed) const override {
    std::vector<Source> modules = parsed.call.inputs;
    if (modules.empty()) return Invalid("it has no module");
    for (Source& module : modules) {
      if (!module.bytes.empty()) continue;
      KILN_TRY(module.bytes, ReadFile(parsed.libdevice));
    }
    return modules;
  }

  // An empty module stands for the toolkit's libdevice, which is in nearly every call.
  void Abridge(const ParsedCall& parsed, RecordedRequest& request) const override {
    const Result<std::string> libdevice = ReadFile(parsed.libdevice);
    for (Source& module : request.sources) {
      if (libdevice && module.bytes == *libdevice) module.bytes.clear();
    }
  }

  Status Deliver(const ParsedCall& /*parsed*/, const Record& record,
                 ToolResult& result) const override {
    const Artifact::Contents& contents = record.contents;
    result.buffers.push_back(
        {"Result", contents.format == Format::kPtx ? contents.image + '\0' : contents.image});
    return {};
  }
};

}  // namespace

const ToolAdapter& NvvmAdapter() {
  static const auto* const adapter = new LibNvvm;
  return *adapter;
}

}  // namespace kiln
