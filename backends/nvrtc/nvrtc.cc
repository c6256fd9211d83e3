// CUDA source to a cubin, PTX or LTO IR, through libnvrtc.
#include "kiln/backends/nvrtc/flags.h"
#include "kiln/backends/nvrtc/library.h"
#include "kiln/backends/nvrtc/precompiler.h"
#include "kiln/backends/step.h"

namespace kiln::nvrtc {
namespace {

class Nvrtc {
 public:
  Status Open(const Step& step) { return library_.Load(step); }

  Status Run(const Step& step) {
    Program program = {.name = step.input().name,
                       .source = std::string(BytesOf(step.input())),
                       .name_expressions = step.name_expressions(),
                       .output_format = step.raw().output_format};
    for (const kiln_file* header : step.headers()) {
      program.headers.push_back({header->name, std::string(BytesOf(*header))});
    }
    KILN_TRY(program.flags, SpellFlags(step, library_));
    if (!library_.sees_files()) step.Report(KILN_REPORT_UNCACHEABLE, "headers cannot be tracked");

    step.ReportFlags(program.flags);
    KILN_TRY(const Compiled compiled, Compile(step, program));
    if (!compiled.ok) return Error{ErrorCode::kCompileFailed, compiled.log};
    step.Log(compiled.log);
    for (const std::string& name : compiled.lowered_names) {
      step.Report(KILN_REPORT_LOWERED_NAME, name);
    }
    step.AddOutput(compiled.output);
    return {};
  }

 private:
  bool MayPrecompile(const Step& step) const {
    // Full debug information describes the files themselves, and timings should show the real work.
    return step.Use("precompile_preamble") && step.raw().work_dir != nullptr &&
           library_.has_pch() && library_.sees_files() && !SetsOwnPch(step) &&
           !step.Bool("debug") && !step.IsSet("time") && !step.IsSet("fdevice_time_trace");
  }

  Result<Compiled> Compile(const Step& step, const Program& program) {
    if (MayPrecompile(step)) {
      Precompiler::Outcome outcome = precompiler_.Compile(step, library_, program);
      if (outcome.busy) return Step::Busy();
      if (outcome.compiled && outcome.compiled->ok) return std::move(*outcome.compiled);
    }
    return library_.Compile(program, [&](const std::string& path, bool found) {
      step.Report(found ? KILN_REPORT_READ : KILN_REPORT_ABSENT, path);
    });
  }

  Library library_;
  Precompiler precompiler_;
};

}  // namespace
}  // namespace kiln::nvrtc

namespace kiln {

const kiln_backend* NvrtcBackend() {
  static constexpr kiln_backend kBackend = Implement<nvrtc::Nvrtc>({
      .name = "nvrtc",
      .description = "NVIDIA's source compiler library, with precompiled preambles",
      .reads = KILN_FORMAT_CUDA,
      .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT | KILN_FORMAT_PTX | KILN_FORMAT_LTOIR,
      .opens_early = 1,
  });
  return &kBackend;
}

}  // namespace kiln
