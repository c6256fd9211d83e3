// CUDA source to a cubin, PTX or LTO IR, through libnvrtc.
#include "kiln/backends/common/step.h"
#include "kiln/backends/nvrtc/dialect/like_nvcc.h"
#include "kiln/backends/nvrtc/flags.h"
#include "kiln/backends/nvrtc/library/library.h"
#include "kiln/backends/nvrtc/preamble/precompiler.h"
#include "kiln/backends/nvrtc/reference_math.h"
#include "kiln/backends/nvrtc/shortcuts.h"
#include "kiln/backends/nvrtc/spread/cores.h"
#include "kiln/backends/nvrtc/spread/spread.h"
#include "kiln/support/file.h"

namespace kiln::nvrtc {
namespace {

// Before the call, which may not return. A later call has all of an earlier one's files.
void Dump(const Step& step, const Program& program) {
  if (!step.IsSet(option::kDumpDir)) return;
  const auto dump = [&](std::string_view name, std::string_view text) {
    step.Report(KILN_REPORT_DUMP, Fmt("{}\n{}", name, text));
  };
  dump("name", program.name);
  dump("source.cu", program.source);
  dump("flags", Join(program.flags, "\n"));
  dump("name_expressions", Join(program.name_expressions, "\n"));
  for (const auto& [name, text] : program.headers) dump("headers/" + name, text);
}

class Nvrtc {
 public:
  StepStatus Open(const Step& step) { return library_.Load(step); }

  StepStatus Run(const Step& step) {
    Program program = {.name = step.input().name,
                       .source = std::string(BytesOf(step.input())),
                       .name_expressions = step.name_expressions(),
                       .output_format = step.raw().output_format};
    // NVRTC reads a template kernel whose first parameter has an unknown type as a variable, skips
    // to the next `;`, and crashes if that takes it past the name expressions (12.9 to 13.x). A `;`
    // alone would also complete a source that lacks its last one.
    if (!program.name_expressions.empty()) {
      program.source += "\n\n#undef extern\nextern \"C\" {};  // The source ends before this.\n";
    }
    for (const kiln_file* header : step.headers()) {
      program.headers.push_back({header->name, std::string(BytesOf(*header))});
    }
    KILN_TRY(program.flags, SpellFlags(step, library_));
    const bool reference_math = step.Use(option::kReferenceMath);
    if (reference_math) AddReferenceMath(program);
    step.Honour(option::kPrecompilePreamble);
    if (!library_.sees_files()) step.Report(KILN_REPORT_UNCACHEABLE, "headers cannot be tracked");
    step.ReportFlags(program.flags);

    const Strings asked = program.flags;
    KILN_TRY(const Compiled compiled, CompileAsNvccWould(step, program));
    for (const std::string& flag : program.flags) {
      if (!Contains(asked, flag)) step.Report(KILN_REPORT_FLAG, flag);
    }
    if (compiled.met_trouble) {
      step.Report(KILN_REPORT_UNCACHEABLE, "NVRTC lacked memory or could not open a file");
      if (!compiled.ok) step.Report(KILN_REPORT_WORKER_SPOILED, "NVRTC lacked memory or files");
    }
    if (compiled.bad_flag) return BadOption("{}", compiled.log);
    if (!compiled.ok) {
      const std::string need = NeedForNvcc(compiled.log);
      if (!need.empty()) return Decline("NVRTC does not take {}:\n{}", need, Trim(compiled.log));
      if (NvccMayTakeIt(step, compiled.log)) {
        step.Report(KILN_REPORT_DOUBT, "nvcc also takes host code and GCC's extensions");
      }
      return Failed(compiled.log);
    }
    if (reference_math) ReportApproximations(step, compiled);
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
    return step.Get(option::kPrecompilePreamble) && step.raw().work_dir != nullptr &&
           library_.has_pch() && library_.sees_files() && !SetsOwnPch(step) &&
           !step.Get(option::kDebug) && !step.IsSet(option::kTime) &&
           !step.IsSet(option::kFdeviceTimeTrace);
  }

  Compiled CompilePlainly(const Step& step, const Program& program) const {
    // NVRTC adds to a trace that is there, and then fails to read it (13.0).
    if (const std::string trace = step.Get(option::kFdeviceTimeTrace); !trace.empty()) {
      RemoveFile(trace.ends_with(".json") ? trace : trace + ".json");
    }
    Compiled compiled = library_.Compile(program, [&](const std::string& path, int descriptor) {
      ReportFile(step, path, descriptor);
    });
    compiled.is_plain = true;
    return compiled;
  }

  StepResult<Compiled> CompileQuickly(const Step& step, const Program& program,
                                      bool has_own_core = false) {
    if (MayPrecompile(step)) {
      Precompiler::Outcome outcome = precompiler_.Compile(step, library_, program, has_own_core);
      if (outcome.busy) return Busy();
      if (outcome.compiled) return std::move(*outcome.compiled);
    }
    return CompilePlainly(step, program);
  }

  // Leaves in `program` what was compiled last. A failure is always that of a plain compile.
  StepResult<Compiled> CompileAsNvccWould(const Step& step, Program& program) {
    const bool minimal = library_.has_minimal() && CanBeMinimal(step, program);
    if (minimal) program.flags.emplace_back("--minimal");
    Dump(step, program);
    const auto compile = [&](const Program& part) { return CompileQuickly(step, part); };
    KILN_TRY(std::optional<Compiled> spread, CompileSpread(step, program, compile));
    if (spread) return std::move(*spread);

    const CoreReservation core(1);  // So that a compile which spreads keeps off it.
    KILN_TRY(Compiled compiled, CompileQuickly(step, program, core.size() == 1));
    if (compiled.ok) return compiled;
    if (minimal) program.flags.pop_back();
    compiled.is_plain = compiled.is_plain && !minimal;
    // Each round adds something from a finite set.
    while (!compiled.ok) {
      if (std::optional<Program> more = MoreLikeNvcc(step, program, compiled.log)) {
        program = std::move(*more);
        Dump(step, program);
        KILN_TRY(compiled, CompileQuickly(step, program));
      } else if (compiled.is_plain) {
        break;
      } else {
        Dump(step, program);
        compiled = CompilePlainly(step, program);
      }
    }
    return compiled;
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
      .priority = 100,
      .traits = KILN_BACKEND_IS_LIBRARY | KILN_BACKEND_SURVIVES_FAILURE,
      // Those that 12.9 to 13.5 read, and that bear on the code or on precompiled headers.
      .withheld_variables = "NVRTC_APPEND_FLAGS NVRTC_DISABLE_PCH NVRTC_PCH_HEAP_SIZE EDG_BASE "
                            "EDG_MODULES_PATH NVVM_IR_VER_CHK NV_NVVM_VERSION "
                            "LLVM_OVERRIDE_PRODUCER DUMP_KNOBS_TO_FILE",
  });
  return &kBackend;
}

}  // namespace kiln
