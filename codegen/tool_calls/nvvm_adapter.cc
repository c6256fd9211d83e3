// libNVVM, as a program such as Numba calls it through its C API.
#include "kiln/codegen/tool_calls/own_flags.h"

namespace kiln {
namespace {

bool IsLibdevice(const Source& module, const ParsedCall& parsed) {
  if (module.format != Format::kLibrary || module.bytes.empty()) return false;
  const Result<std::string> libdevice = ReadFile(parsed.libdevice, module.bytes.size());
  return libdevice && *libdevice == module.bytes;
}

class LibNvvm final : public OwnFlagsAdapter {
 public:
  const char* backend() const override { return "nvvm"; }

  void ChooseTool(const ToolCall& call, const CommandLine& /*line*/, Host& host) const override {
    host.toolchain.path = call.path;
  }

  // Nearly every call has the toolkit's libdevice, and copying that costs more than a small
  // compile. So an empty module stands for it, here, in recordings and in the backend.
  Result<std::vector<Source>> ReadSources(const ParsedCall& parsed) const override {
    std::vector<Source> modules;
    for (const Source& module : parsed.call.inputs) {
      const bool is_libdevice = IsLibdevice(module, parsed);
      modules.push_back({module.format, module.name, is_libdevice ? "" : module.bytes});
    }
    if (modules.empty()) return Invalid("it has no module");
    return modules;
  }

  Status Deliver(const ParsedCall& parsed, const Record& record,
                 ToolResult& result) const override {
    for (const Source& module : parsed.call.inputs) {
      if (IsLibdevice(module, parsed)) result.known_module = Hash(module.bytes).Hex();
    }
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
