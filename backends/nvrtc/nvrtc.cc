// CUDA source to a cubin, PTX or LTO IR, through libnvrtc.
#include "kiln/backends/common/signatures.h"
#include "kiln/backends/common/step.h"
#include "kiln/backends/nvrtc/compiler.h"
#include "kiln/backends/nvrtc/dialect/like_nvcc.h"
#include "kiln/backends/nvrtc/flags.h"
#include "kiln/backends/nvrtc/library/library.h"
#include "kiln/backends/nvrtc/reference_math.h"

namespace kiln::nvrtc {
namespace {

class Nvrtc {
 public:
  StepStatus Open(const Step& step) { return library_.Load(step); }

  StepStatus Run(const Step& step) {
    Program program = {.name = step.input().name,
                       .source = std::string(BytesOf(step.input())),
                       .name_expressions = step.name_expressions(),
                       .output_format = step.raw().output_format,
                       .keep_ptx = step.MakesMachineCode()};
    // NVRTC reads a template kernel whose first parameter has an unknown type as a variable, skips
    // to the next `;`, and crashes if that takes it past the name expressions (12.9 to 13.x). A `;`
    // alone would also complete a source that lacks its last one. Any added text can complete some
    // source, so a call that must be NVRTC's own gets none.
    if (!program.name_expressions.empty() && !step.Get(option::kLikeVendor)) {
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
    std::optional<Compiled> outcome = CompileProgram(step, library_, shortcuts_, program);
    // NVRTC 13.0 does not pass this option on to its ptxas, which then misses the device runtime.
    if (outcome && !outcome->ok && step.Get(option::kExtensibleWholeProgram) &&
        !step.Get(option::kLikeVendor) && Contains(outcome->log, "Unresolved extern function")) {
      program.flags.emplace_back("--ptxas-options=--extensible-whole-program");
      outcome = CompileProgram(step, library_, shortcuts_, program);
    }
    if (!outcome) return Busy();
    const Compiled& compiled = *outcome;
    for (const std::string& note : compiled.notes) step.Report(KILN_REPORT_NOTE, note);
    for (const std::string& flag : program.flags) {
      if (!Contains(asked, flag)) step.Report(KILN_REPORT_FLAG, flag);
    }
    if (compiled.met_trouble) {
      step.Report(KILN_REPORT_UNCACHEABLE, "NVRTC lacked memory or could not open a file");
      if (!compiled.ok) step.Report(KILN_REPORT_WORKER_SPOILED, "NVRTC lacked memory or files");
    }
    if (compiled.bad_flag) return BadOption("{}", compiled.log);
    if (!compiled.ok && step.Get(option::kLikeVendor)) return Failed(compiled.log);
    if (!compiled.ok) {
      const std::string need = NeedForNvcc(compiled.log);
      if (!need.empty()) return Decline("NVRTC does not take {}:\n{}", need, Trim(compiled.log));
      if (NvccMayTakeIt(step, compiled.log)) {
        step.Report(KILN_REPORT_DOUBT, "nvcc also takes host code and GCC's extensions");
      }
      return Failed(compiled.log);
    }
    for (const std::string& taken : compiled.shortcuts) {
      step.Report(KILN_REPORT_SHORTCUT_TAKEN, taken);
    }
    if (reference_math) ReportApproximations(step, compiled);
    step.Log(compiled.log);
    for (const std::string& name : compiled.lowered_names) {
      step.Report(KILN_REPORT_LOWERED_NAME, name);
    }
    if (step.MakesMachineCode()) ReportSignatures(step, compiled.ptx);
    if (step.MakesMachineCode() && (step.Get(option::kLikeVendor) || step.raw().wants_ptx != 0)) {
      step.Report(KILN_REPORT_PTX_OF_CUBIN, compiled.ptx);
    }
    step.AddOutput(compiled.output);
    return {};
  }

 private:
  Library library_;
  ShortcutState shortcuts_;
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
