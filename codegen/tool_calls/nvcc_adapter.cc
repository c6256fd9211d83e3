// nvcc, where it makes only a cubin or PTX.
#include <algorithm>

#include "kiln/codegen/tool_calls/adapter.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

// The backend compiles a copy of the source, and nvcc puts that file's name into debug information
// and into symbols that are local to the file. Only an option is worth that difference.
class Nvcc final : public ToolAdapter {
 public:
  const char* backend() const override { return "nvcc"; }

  Strings ArgumentsOf(const ToolCall& call) const override {
    Strings arguments = Split(Variable(call.environment, "NVCC_PREPEND_FLAGS"), " \t");
    Append(arguments, call.arguments);
    Append(arguments, Split(Variable(call.environment, "NVCC_APPEND_FLAGS"), " \t"));
    return arguments;
  }

  bool OnlyAsks(const ToolCall& call) const override { return OnlyAsksNvcc(call.arguments); }

  void ChooseTool(const ToolCall& call, const CommandLine& /*line*/, Host& host) const override {
    host.toolchain.path = call.path;
    host.toolchain.passed_variables = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH",
                                       "CPLUS_INCLUDE_PATH"};
  }

  Result<Source> ReadSource(const ParsedCall& parsed) const override {
    KILN_TRY(Source source, ReadInputFile(parsed, Format::kCuda));
    const auto is_on = [&](BoolKey key) { return Contains(parsed.line.ValuesOf(key), "true"); };
    if (!parsed.HasOverrides() &&
        (is_on(option::kDebug) || is_on(option::kRelocatableDeviceCode) ||
         Contains(source.bytes, "__BASE_FILE__") || Contains(source.bytes, "__TIMESTAMP__"))) {
      return Invalid("its output depends on its file's name or date");
    }
    return source;
  }

  Status AddDefaults(const ParsedCall& parsed, Options& defaults) const override {
    defaults.emplace_back(option::kBackend.name, backend());
    if (!parsed.line.arch.empty()) return {};
    KILN_TRY(const int arch, DefaultArch(parsed.toolkit_version));
    defaults.emplace_back(option::kArch.name, Fmt("sm_{}", arch));
    return {};
  }

  Status Deliver(const ParsedCall& parsed, const Record& record,
                 ToolResult& result) const override {
    const auto is_named_after_copy = [](const KernelInfo& kernel) {
      return Contains(kernel.name, "_8_input_cu_");
    };
    if (!parsed.HasOverrides() &&
        std::ranges::any_of(record.contents.kernels, is_named_after_copy)) {
      return Invalid("its kernels are named after its file");
    }
    result.files.push_back({parsed.line.output, record.contents.image});
    return {};
  }
};

}  // namespace

const ToolAdapter& NvccAdapter() {
  static const auto* const adapter = new Nvcc;
  return *adapter;
}

}  // namespace kiln
