// ptxas, as Triton runs it.
#include "kiln/codegen/tool_calls/adapter.h"

namespace kiln {
namespace {

class Ptxas final : public ToolAdapter {
 public:
  const char* backend() const override { return "ptxas"; }

  // A host's own ptxas has no toolkit around it, so it joins the one that Kiln finds.
  void ChooseTool(const ToolCall& call, const CommandLine& /*line*/, Host& host) const override {
    host.config.defaults.emplace_back(option::kPtxasProgram.name, call.path);
  }

  Result<Source> ReadSource(const ParsedCall& parsed) const override {
    return ReadInputFile(parsed, Format::kPtx);
  }

  Status AddDefaults(const ParsedCall& parsed, Options& /*defaults*/) const override {
    if (parsed.line.arch.empty()) return Invalid("it names no architecture");
    return {};
  }

  Status Deliver(const ParsedCall& parsed, const Record& record,
                 ToolResult& result) const override {
    result.files.push_back({parsed.line.output, record.contents.image});
    return {};
  }
};

}  // namespace

const ToolAdapter& PtxasAdapter() {
  static const auto* const adapter = new Ptxas;
  return *adapter;
}

}  // namespace kiln
