// ptxas, as a program such as XLA runs it, and as Triton's hook offers it.
#include <algorithm>

#include "kiln/codegen/tool_calls/own_flags.h"
#include "kiln/config/flags.h"

namespace kiln {
namespace {

// A program has a new temporary file for each call, whose name reaches only the log.
constexpr const char* kInputName = "input.ptx";

class Ptxas final : public OwnFlagsAdapter {
 public:
  const char* backend() const override { return "ptxas"; }

  bool CompilesNothing(const ToolCall& call) const override {
    return std::ranges::any_of(ReadFlags(call.arguments, Tool::kPtxas),
                               [](const GivenFlag& flag) { return flag.Is(kOnlyAsks); });
  }

  // A hook's host needs no exact log, and so can have any of Kiln's routes.
  Reading Read(const ToolCall& call, const CallPolicy& users_policy,
               const Setup& setup) const override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call)
    if (call.is_from_hook) return ToolAdapter::Read(call, users_policy, setup);
    const auto is_debug = [](const GivenFlag& flag) { return flag.option == option::kDebug.name; };
    if (users_policy.overrides.empty() &&
        std::ranges::any_of(ReadFlags(call.arguments, Tool::kPtxas), is_debug)) {
      return {Invalid("with -g, the cubin holds the names of its files")};
    }
    return OwnFlagsAdapter::Read(call, users_policy, setup);
  }

  // A host's own ptxas has no toolkit around it, so it joins the one that Kiln finds.
  void ChooseTool(const ToolCall& call, const CommandLine& /*line*/, Host& host) const override {
    host.config.defaults.emplace_back(option::kPtxasProgram.name, call.path);
  }

  Result<std::vector<Source>> ReadSources(const ParsedCall& parsed) const override {
    if (!parsed.call.inputs.empty()) return parsed.call.inputs;  // From a recording.
    KILN_TRY(Source source, ReadInputFile(parsed, Format::kPtx));
    if (parsed.line.command) source.name = kInputName;
    return std::vector{std::move(source)};
  }

  void Abridge(const ParsedCall& parsed, RecordedRequest& request) const override {
    if (!parsed.line.command) return;
    for (std::string& word : request.arguments) {
      if (word == parsed.line.input) word = kInputName;
      if (word == parsed.line.output || word.ends_with("=" + parsed.line.output)) {
        word.replace(word.size() - parsed.line.output.size(), word.size(), "output.cubin");
      }
    }
  }

  Status AddDefaults(const ParsedCall& parsed, Options& /*defaults*/) const override {
    if (parsed.line.arch.empty()) return Invalid("it names no architecture");
    return {};
  }

  Status Deliver(const ParsedCall& parsed, const Record& record,
                 ToolResult& result) const override {
    if (parsed.line.command) result.log = ReplaceAll(result.log, kInputName, parsed.line.input);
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
