// NVRTC, as a program calls it through its C API.
#include <algorithm>

#include "kiln/backends/host/toolkit.h"
#include "kiln/codegen/tool_calls/adapter.h"

namespace kiln {
namespace {

class Nvrtc final : public ToolAdapter {
 public:
  const char* backend() const override { return "nvrtc"; }

  void ChooseTool(const ToolCall& call, const CommandLine& line, Host& host) const override {
    host.toolchain.path = call.path;
    Strings& folders = host.toolchain.include_folders.emplace();
    // Without the toolkit's headers there are no stand-ins, which change the sizes in ptxas's log.
    const auto is_verbose = [](const std::string& flag) { return IsOneOf(flag, "-v --verbose"); };
    if (call.is_from_hook ||
        std::ranges::none_of(line.ValuesOf(option::kPtxasOptions), is_verbose)) {
      std::ranges::copy_if(line.ValuesOf(option::kIncludePath), std::back_inserter(folders),
                           Toolkit::IsIncludeFolder);
    }
  }

  Result<std::vector<Source>> ReadSources(const ParsedCall& parsed) const override {
    const Source& source = parsed.call.source;
    // Kiln would clean these up, and so take a source that NVRTC refuses.
    const auto is_odd = [](std::string_view text) {
      return WithoutBom(text) != text ||
             (Contains(text, "\r") && Contains(ReplaceAll(text, "\r\n", ""), "\r"));
    };
    if (is_odd(source.bytes) ||
        std::ranges::any_of(source.headers, is_odd, &Source::Header::text)) {
      return Invalid("its source has a byte order mark, or lines that end in CR");
    }
    return std::vector{source};
  }

  Status AddDefaults(const ParsedCall& parsed, Options& defaults) const override {
    // Kiln's own preambles would not leave the files or the log that the program expects.
    if (parsed.line.has_automatic_pch && !parsed.HasOverrides()) {
      return Invalid("it has the flag --pch");
    }
    defaults.emplace_back(option::kBackend.name, backend());
    if (!parsed.line.arch.empty()) return {};
    // NVRTC 12.9 calls its own default deprecated, but only if a flag names it, as Kiln's would.
    if (parsed.toolkit_version < 13000 && !parsed.HasOverrides()) {
      return Invalid("it names no architecture");
    }
    KILN_TRY(const int arch, DefaultArch(parsed.toolkit_version));
    defaults.emplace_back(option::kArch.name, Fmt("compute_{}", arch));
    return {};
  }

  Status Deliver(const ParsedCall& parsed, const Record& record,
                 ToolResult& result) const override {
    const auto add_ptx = [&](const std::string& ptx) {
      // CuPy puts the comments of an empty program's PTX into its cache keys.
      const std::string comment =
          parsed.HasOverrides() ? Fmt("// Kiln's policy: {}\n", parsed.stamp) : "";
      result.buffers.push_back({"PTX", ptx + comment + '\0'});
    };
    const Artifact::Contents& contents = record.contents;
    if (contents.format == Format::kPtx) {
      add_ptx(contents.image);
    } else if (contents.format == Format::kLtoIr) {
      result.buffers.push_back({"LTOIR", contents.image});
    } else {
      result.buffers.push_back({"CUBIN", contents.image});
      // With an option set, the PTX is a request of its own, so that it carries a register cap and
      // reports what it cannot carry.
      if (!parsed.HasOverrides() && !record.ptx_of_cubin.empty()) add_ptx(record.ptx_of_cubin);
    }
    return {};
  }
};

}  // namespace

const ToolAdapter& NvrtcAdapter() {
  static const auto* const adapter = new Nvrtc;
  return *adapter;
}

}  // namespace kiln
