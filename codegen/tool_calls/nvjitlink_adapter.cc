// nvJitLink, as a program such as Numba calls it through its C API.
#include "kiln/codegen/tool_calls/own_flags.h"

namespace kiln {
namespace {

class LibNvjitlink final : public OwnFlagsAdapter {
 public:
  const char* backend() const override { return "nvjitlink"; }

  void ChooseTool(const ToolCall& call, const CommandLine& /*line*/, Host& host) const override {
    host.toolchain.path = call.path;
  }

  Result<std::vector<Source>> ReadSources(const ParsedCall& parsed) const override {
    if (parsed.call.inputs.empty()) return Invalid("it has no input");
    return parsed.call.inputs;
  }

  Status Deliver(const ParsedCall& parsed, const Record& record,
                 ToolResult& result) const override {
    const bool is_ptx = parsed.line.format_of_command == Format::kPtx;
    result.buffers.push_back({is_ptx ? "Ptx" : "Cubin", record.contents.image});
    if (is_ptx) result.buffers.back().bytes += '\0';
    return {};
  }
};

}  // namespace

const ToolAdapter& NvjitlinkAdapter() {
  static const auto* const adapter = new LibNvjitlink;
  return *adapter;
}

}  // namespace kiln
